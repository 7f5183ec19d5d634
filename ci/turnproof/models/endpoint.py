"""The one place between an agent and its model. It plays a script or relays, and traces both."""

import math
import secrets
from collections.abc import Awaitable, Callable, Iterable
from contextlib import AsyncExitStack
from functools import cache, partial
from typing import Self

from turnproof.errors import Fault
from turnproof.loopback import listening
from turnproof.models.channel import Channel, ChannelSettings
from turnproof.models.conversation import Model, Route
from turnproof.models.names import SCRIPTED
from turnproof.models.player import Cue
from turnproof.models.provider import Provider
from turnproof.models.script import Script
from turnproof.models.server import EndpointApp
from turnproof.settings import Dialect
from turnproof.trace import Emit, ModelRequested, Role


class Endpoint:
    """Serves one attempt, or one long-lived host.

    `before` is awaited after each request is traced and before it is answered. It may hold the request, or
    raise Fault to refuse it. `max_steps` is for each thread; `time_left` bounds the retries. `cue` tells a
    script where a thread stands.
    """

    def __init__(
        self,
        emit: Emit,
        *,
        before: Callable[[ModelRequested], Awaitable[None]] | None = None,
        max_steps: int = 100,
        time_left: Callable[[], float] = lambda: math.inf,
        cue: Callable[[str], Cue] = lambda thread: Cue(),
    ) -> None:
        self._settings = ChannelSettings(emit, before, max_steps, time_left, cue)
        self._routes: dict[bytes, Callable[[str], Channel]] = {}
        self._url = ""
        self._exits = AsyncExitStack()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        self._routes.clear()
        await self._exits.aclose()

    async def listen(self) -> None:
        """Open a loopback socket. Only the routes that are made afterwards carry its address."""
        port = await self._exits.enter_async_context(listening(EndpointApp(self._channel)))
        self._url = f"http://127.0.0.1:{port}"

    def route(
        self,
        source: Script | Provider,
        *,
        dialect: Dialect | None = None,
        role: Role = "agent",
        servers: Iterable[str] = (),
        redact: Callable[[str], str] | None = None,
    ) -> Route:
        """`dialect` is for a script. `servers` names the agent's own MCP servers, which prefix tools.

        `redact` is applied to all that the model is told. It is for our own client, such as the judge's.
        """
        token = secrets.token_hex(24)
        self._routes[token.encode()] = cache(
            partial(Channel, self._settings, source, role, tuple(servers), redact)
        )
        if isinstance(source, Script):
            return Route(url=self._url, token=token, dialect=dialect or "chat", model=SCRIPTED)
        name = source.name
        return Route(
            url=self._url,
            token=token,
            dialect=source.dialect,
            model=name.name,
            thinking=name.thinking,
            vendor=name.vendor,
            context=source.context,
        )

    def connect(self, route: Route, thread: str) -> Model:
        """The route's model, in this process and with no socket."""
        if channel := self._channel(route.token.encode(), thread):
            return channel
        raise Fault("harness", "This route belongs to another endpoint, or to one that has closed.")

    def renew(self, route: Route, thread: str) -> None:
        """Give a thread all of its `max_steps` again."""
        self._routes[route.token.encode()](thread).steps = 0

    def _channel(self, token: bytes, thread: str) -> Channel | None:
        for known, channel_for in self._routes.items():
            if secrets.compare_digest(known, token):
                return channel_for(thread)
        return None
