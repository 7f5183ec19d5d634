"""A real model behind its vendor's API. It alone holds the key, and it alone retries."""

import asyncio
import os
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from functools import cached_property, partial
from urllib.parse import urlsplit

from pydantic_core import to_json

from turnproof.errors import Fault, UsageError
from turnproof.models.conversation import Request
from turnproof.models.dialects.fields import Json
from turnproof.models.dialects.wire import WIRES
from turnproof.models.faults import Lasting, ProviderFault, Transient, Unreachable
from turnproof.models.names import ModelName
from turnproof.models.reading import Reader, Sink, WireReply, scrubbed
from turnproof.models.retries import retried
from turnproof.redaction.redact import Redactor
from turnproof.settings import Dialect, Vendor
from turnproof.text import clip
lazy from turnproof.models.connections import Connections  # Rehearsals start sooner without httpx.

REQUEST_SECONDS = 600
UNREACHED_TRIES = 5
_MESSAGE_LIMIT = 1000


class Provider:
    """One for each model, shared by all attempts. `slots` bounds the concurrent requests to its vendor."""

    def __init__(
        self,
        name: ModelName,
        vendor: Vendor,
        *,
        environ: Mapping[str, str] = os.environ,
        slots: asyncio.Semaphore | None = None,
        context: int | None = None,
    ) -> None:
        self.name = name
        self.context = context
        self.dialect: Dialect = vendor.dialect
        self._wire = WIRES[vendor.dialect]
        self._url = _url(name, vendor.base_url, self._wire.PATH)
        self.server = "://".join(urlsplit(self._url)[:2])
        """Without the path and the query, which may hold a key."""
        self.key = _key(name, vendor, environ)
        self._environ = environ
        self._slots = slots or nullcontext()
        self._reader = Reader(self._wire, self.key)
        self._redactor = Redactor([self.key, *vendor.keys_in_url])
        self._refused: Fault | None = None
        self._reached = False

    def encode(self, request: Request) -> Json:
        return self._wire.encode_request(request, self.name.name, self.name.thinking)

    async def ask(self, body: Json, *, seconds: float, retrying: Callable[[Fault], None]) -> WireReply:
        """Send a request of turnproof's own client to this model. No retry begins after `seconds`."""

        def hopeless(fault: Transient, tries: int) -> bool:
            """A server that has never been reached is more likely misnamed than restarting."""
            return isinstance(fault, Unreachable) and not self._reached and tries >= UNREACHED_TRIES

        ask = partial(self.relay, body | self._wire.OWN_CLIENT | {"model": self.name.name})
        return await retried(ask, seconds=seconds, hopeless=hopeless, retrying=retrying)

    async def relay(
        self, body: Json, headers: Mapping[str, str] | None = None, query: str = "", sink: Sink | None = None
    ) -> WireReply:
        """Send a request once, as it is but for the key. `sink` is given a stream as it comes."""
        sent = self._wire.headers(self.key) | dict(headers or {})
        async with self._slots:
            self.require_accepted()
            try:
                async with (
                    asyncio.timeout(REQUEST_SECONDS),
                    self._connections.post(sent, to_json(body), query) as response,
                ):
                    self._reached = True
                    return await self._reader.read(response, sink)
            except TimeoutError:
                raise Fault(
                    "provider", f"The provider gave no whole reply in {REQUEST_SECONDS:g} s."
                ) from None
            except Fault as fault:
                self._scrub(fault)
                # A key may be refused a subagent's model, and still be good for this one.
                if isinstance(fault, Lasting) and body.get("model") == self.name.name:
                    self._refused = fault
                raise

    def require_accepted(self) -> None:
        """Raises Fault once the provider has refused the key, or said that its credit is spent."""
        if self._refused:
            raise Fault(self._refused.cause, f"An earlier request to this model was refused: {self._refused}")

    async def aclose(self) -> None:
        if "_connections" in vars(self):
            await self._connections.aclose()

    @cached_property
    def _connections(self) -> Connections:

        return Connections(self._url, self._environ)

    def _scrub(self, fault: Fault) -> None:
        fault.args = (clip(self._redactor(str(fault)), _MESSAGE_LIMIT),)
        if isinstance(fault, ProviderFault):
            fault.body, fault.headers = scrubbed((fault.body, fault.headers), self._redactor)


def _key(name: ModelName, vendor: Vendor, environ: Mapping[str, str]) -> str:
    if not vendor.key_variable:
        return ""
    key = environ.get(vendor.key_variable, "").strip()
    if not key and vendor.key_required:
        raise Fault("auth", f"{name.text} needs a key. Set {vendor.key_variable}.")
    if not (key.isascii() and key.isprintable()):
        raise Fault("auth", f"{vendor.key_variable} holds a character that no key has. Set it again.")
    return key


def _url(name: ModelName, base_url: str | None, path: str) -> str:
    if not base_url:
        raise UsageError(f"{name.text} needs its server's address. Give it with --base-url.")
    try:
        url = urlsplit(base_url.strip())
        sound = url.scheme in ("http", "https") and url.hostname and url.port != 0 and " " not in url.netloc
    except ValueError:
        sound = False
    if not sound or not base_url.strip().isprintable():
        raise UsageError(f"The base URL for {name.text} is not an address such as http://127.0.0.1:8080/v1.")
    if "@" in url.netloc:
        raise UsageError(f"The base URL for {name.text} holds credentials. Put the key in its variable.")
    base = url.path.rstrip("/").removesuffix(path)
    # Anthropic's own clients take a base URL without the version.
    if path == WIRES["messages"].PATH and not base.endswith("/v1"):
        base += "/v1"
    return url._replace(path=base + path, fragment="").geturl()
