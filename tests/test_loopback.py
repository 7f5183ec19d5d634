import asyncio

import pytest
from starlette.responses import PlainTextResponse

from turnproof.loopback import listening

pytestmark = [pytest.mark.anyio, pytest.mark.slow]
REQUEST = b"GET / HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n"


async def test_a_connection_stays_open_while_a_slow_agent_is_idle():
    async with listening(PlainTextResponse("here")) as port:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        writer.write(REQUEST)
        await reader.readuntil(b"here")
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(reader.read(), 6)  # uvicorn's own limit is 5 s.
        writer.write(REQUEST)
        assert b"200 OK" in await reader.readuntil(b"here")
        writer.close()
