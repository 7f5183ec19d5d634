"""Reach an endpoint from another process. The endpoint makes all the retries, so none is made here."""

from contextlib import aclosing
from dataclasses import dataclass
from typing import cast

from pydantic_core import to_json
lazy import httpx  # Rehearsals start sooner without it.

from turnproof.errors import Cause, Fault
from turnproof.models.conversation import Model, Reply, Request, Route
from turnproof.models.dialects.fields import with_distinct_ids
from turnproof.models.dialects.wire import WIRES
from turnproof.models.reading import Reader
from turnproof.records import load_json
lazy from turnproof.models.connections import Connections

CAUSE_HEADER = "x-turnproof-cause"


def connect(route: Route, thread: str) -> Model:
    if not route.url:
        raise Fault("harness", "This route has no address: its endpoint serves only its own process.")
    return _Remote(route, thread)


@dataclass(frozen=True, slots=True)
class _Remote:
    route: Route
    thread: str

    async def complete(self, request: Request) -> Reply:
        route, wire = self.route, WIRES[self.route.dialect]
        body = to_json(wire.encode_request(request, route.model, route.thinking))
        # A connection for each request is cheap on loopback, and leaves nothing for a caller to close.
        async with aclosing(Connections(route.base_url(self.thread) + wire.PATH, {})) as connections:
            try:
                async with connections.post(wire.headers(route.token), body) as response:
                    if not (refusal := await _refusal(response)):
                        return with_distinct_ids((await Reader(wire, "").read(response)).reply, request)
            except Fault as fault:
                raise Fault("harness", f"The endpoint did not answer. {fault}") from None
        raise refusal


async def _refusal(response: httpx.Response) -> Fault | None:
    """The Fault that the endpoint recorded."""
    if cause := response.headers.get(CAUSE_HEADER):
        return Fault(cast(Cause, cause), load_json(await response.aread())["error"]["message"])
    return None
