"""A running server, from another process."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Self

import httpx
from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import ConnectionClosed, WebSocketException

from turnproof.errors import Fault
from turnproof.host import rpc
from turnproof.host.home import Home
from turnproof.host.protocol import OnExhausted, Projection, Refused, ThreadSpec
from turnproof.trace import Event


class Client:
    """A HostApi over RPC. A call raises Fault when the server has gone, and a subscription simply ends.

    A server that was started with a model also takes None for a spec.
    """

    def __init__(self, url: str, token: str, socket: ClientConnection) -> None:
        self.url = url
        self.token = token
        self._socket = socket
        self._ids = count(1)
        self._turn = asyncio.Lock()

    @classmethod
    @asynccontextmanager
    async def connect(cls, home: Path) -> AsyncIterator[Self]:
        address = Home(home).address()
        token = await _exchange(address.url, address.secret, "token")
        async with _opened(address.url, token) as socket:
            yield cls(address.url, token, socket)

    async def launch(
        self,
        spec: ThreadSpec | None,
        prompt: str,
        *,
        criteria: str | None = None,
        on_exhausted: OnExhausted = "accept",
    ) -> str:
        call = rpc.LaunchThread(spec=spec, prompt=prompt, criteria=criteria, on_exhausted=on_exhausted)
        return await self._call(call, str)

    async def start(self, spec: ThreadSpec) -> str:
        return await self._call(rpc.StartThread(spec=spec), str)

    async def restart_agent(self, thread: str) -> None:
        await self._call(rpc.RestartAgent(thread=thread), type(None))

    async def send(self, thread: str, text: str) -> None:
        await self._call(rpc.Send(thread=thread, text=text), type(None))

    async def cancel(self, thread: str) -> None:
        await self._call(rpc.Cancel(thread=thread), type(None))

    async def kill_agent(self, thread: str) -> None:
        await self._call(rpc.KillAgent(thread=thread), type(None))

    async def create_task(self, subject: str, description: str, *, depends_on: Sequence[str] = ()) -> str:
        call = rpc.CreateTask(subject=subject, description=description, depends_on=tuple(depends_on))
        return await self._call(call, str)

    async def claim_task(self, id: str, *, owner: str, lease: float) -> str:
        return await self._call(rpc.ClaimTask(task=id, owner=owner, lease=lease), str)

    async def complete_task(self, id: str, claim_id: str) -> None:
        await self._call(rpc.CompleteTask(task=id, claim_id=claim_id), type(None))

    async def create_worker(
        self, spec: ThreadSpec | None, goal: str, *, wakes: int = 3, contract: str | None = None
    ) -> str:
        return await self._call(rpc.CreateWorker(spec=spec, goal=goal, wakes=wakes, contract=contract), str)

    async def projection(self) -> Projection:
        return await self._call(rpc.GetProjection(), Projection)

    async def subscribe(self, after: int = 0) -> AsyncIterator[tuple[int, Event]]:
        """It has a connection of its own, so reading it slowly delays no call."""
        async with _opened(self.url, self.token) as socket:
            with suppress(ConnectionClosed):
                await socket.send(rpc.Subscribe(after=after).model_dump_json())
                async for frame in socket:
                    answer = _accepted(rpc.answers().validate_json(frame))
                    assert isinstance(answer, rpc.Happened)
                    yield answer.seq, answer.event

    async def _call[Value](self, call: rpc.Command, returns: type[Value]) -> Value:
        id = next(self._ids)
        frame = call.model_copy(update={"id": id}).model_dump_json().encode()
        if len(frame) > rpc.MAX_BYTES:
            raise Refused(f"The call has {len(frame):,} bytes, and the limit is {rpc.MAX_BYTES:,}.")
        try:
            async with self._turn:
                await self._socket.send(frame, text=True)
                # The answer to an earlier call that was cancelled may come first.
                while (answer := rpc.answers().validate_json(await self._socket.recv())).id != id:
                    pass
        except ConnectionClosed:
            raise Fault("harness", f"The server at {self.url} has gone.") from None
        returned = _accepted(answer)
        assert isinstance(returned, rpc.Returned)
        assert isinstance(returned.value, returns)
        return returned.value


def _accepted(answer: rpc.Answer) -> rpc.Returned | rpc.Happened:
    match answer:
        case rpc.Refusal():
            raise Refused(answer.message)
        case rpc.Failure():
            raise Fault("harness", answer.message)
        case _:
            return answer


async def _exchange(url: str, credential: str, wanted: str) -> str:
    try:
        # The address is plain HTTP on loopback: no proxy applies, and loading certificates would cost 35 ms.
        async with httpx.AsyncClient(trust_env=False, verify=False, timeout=60) as http:
            response = await http.post(f"{url}/{wanted}", headers={"authorization": f"Bearer {credential}"})
            return str(response.raise_for_status().json()[wanted])
    except httpx.HTTPError as error:
        raise Fault("harness", f"The server at {url} gave no {wanted}: {error!r}") from None


@asynccontextmanager
async def _opened(url: str, token: str) -> AsyncIterator[ClientConnection]:
    headers = {"authorization": f"Bearer {await _exchange(url, token, 'ticket')}"}
    try:
        socket = await connect(
            f"ws{url.removeprefix('http')}/rpc",
            additional_headers=headers,
            proxy=None,
            compression=None,
            max_size=None,
            ping_interval=None,
        )
    except (OSError, WebSocketException) as error:
        raise Fault("harness", f"The server at {url} opened no WebSocket: {error!r}") from None
    try:
        yield socket
    finally:
        socket.transport.abort()  # A closing handshake would wait behind every unread event.
