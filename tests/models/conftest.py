from contextlib import AsyncExitStack, aclosing
from types import SimpleNamespace

import httpx
import pytest

from support.provider import FakeProvider
from turnproof.models import retries
from turnproof.models.endpoint import Endpoint
from turnproof.models.names import ModelName
from turnproof.models.provider import Provider
from turnproof.settings import Vendor


@pytest.fixture
async def relay(monkeypatch):
    """Makes a listening endpoint with a route to a fake provider, which answers with the given function."""
    monkeypatch.setattr(retries, "FIRST_WAIT", 0.001)

    async def make(answer, *, key="", dialect="chat", path="", environ=None, slots=None, **terms):
        fake, events = exits.enter_context(FakeProvider(answer)), []
        vendor = Vendor(dialect=dialect, base_url=fake.url + path, key_variable="KEY", key_required=False)
        name = ModelName.parse("v/real:low", {"v": vendor})
        real = Provider(name, vendor, environ={"KEY": key} | (environ or {}), slots=slots)
        await exits.enter_async_context(aclosing(real))
        endpoint = await exits.enter_async_context(Endpoint(events.append, **terms))
        await endpoint.listen()
        route = endpoint.route(real)
        token = {"authorization": f"Bearer {route.token}"}
        agent = httpx.AsyncClient(base_url=route.base_url("1"), headers=token, trust_env=False, verify=False)
        return SimpleNamespace(
            fake=fake,
            provider=real,
            events=events,
            endpoint=endpoint,
            route=route,
            model=endpoint.connect(route, "1"),
            agent=await exits.enter_async_context(agent),
            failures=lambda: [
                (event.cause, event.final) for event in events if event.event == "model-failed"
            ],
        )

    async with AsyncExitStack() as exits:
        yield make
