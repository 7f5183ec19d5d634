"""A real model behind its vendor's API. It alone holds the key, and it alone retries."""

import asyncio
import os
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from functools import cached_property, partial
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from pydantic_core import to_json

from turnproof.errors import Fault, UsageError
from turnproof.models.conversation import Request
from turnproof.models.dialects.fields import Json
from turnproof.models.dialects.wire import WIRES
from turnproof.models.names import ModelName
from turnproof.models.reading import Reader, Sink, WireReply
from turnproof.models.retries import retried
from turnproof.redaction.redact import Redactor
from turnproof.settings import Dialect, Vendor
from turnproof.text import clip

if TYPE_CHECKING:
    from turnproof.models.connections import Connections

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
    ) -> None:
        self.name = name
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
        self._refused: str | None = None

    def encode(self, request: Request) -> Json:
        return self._wire.encode_request(request, self.name.name, self.name.thinking)

    async def ask(
        self,
        body: Json,
        *,
        seconds: float,
        retrying: Callable[[Fault], None],
        headers: Mapping[str, str] | None = None,
        sink: Sink | None = None,
    ) -> WireReply:
        """Send a request in the provider's dialect, to this model whatever the body names.

        No retry begins after `seconds`. Once `sink` has been given any of a stream there is no retry
        either, and a dropped stream raises Transient.
        """
        data = to_json(body | {"model": self.name.name})
        sent = self._wire.headers(self.key) | {
            header: headers[header] for header in self._wire.FORWARDED if headers and header in headers
        }
        begun = False

        async def pass_on(chunk: bytes) -> None:
            nonlocal begun
            begun = True
            if sink:
                await sink(chunk)

        ask = partial(self._try, sent, data, sink and pass_on)
        return await retried(ask, seconds=seconds, possible=lambda: not begun, retrying=retrying)

    def require_accepted(self) -> None:
        """Raises Fault once the provider has refused the key."""
        if self._refused:
            raise Fault("auth", f"An earlier request to this model was refused: {self._refused}")

    async def aclose(self) -> None:
        if "_connections" in vars(self):
            await self._connections.aclose()

    @cached_property
    def _connections(self) -> "Connections":
        from turnproof.models.connections import Connections  # Rehearsals start sooner without httpx.

        return Connections(self._url, self._environ)

    async def _try(self, headers: Mapping[str, str], data: bytes, sink: Sink | None) -> WireReply:
        async with self._slots:
            self.require_accepted()
            try:
                async with self._connections.post(headers, data) as response:
                    return await self._reader.read(response, sink)
            except Fault as fault:
                message = clip(self._redactor(str(fault)), _MESSAGE_LIMIT)
                fault.args = (message,)
                if fault.cause == "auth":
                    self._refused = message
                raise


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
