"""HTTP connections to one server, each serving one request at a time.

A shared httpx pool rescans all its connections on every request, which costs more than the request itself.
Bare transports also keep no cookies between attempts, and follow no redirects.
"""

import ssl
import urllib.request
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from functools import cache
from ipaddress import ip_address

import httpx

from turnproof.errors import Fault
from turnproof.models.conversation import USER_AGENT
from turnproof.models.faults import Transient, Unreachable

_CONNECT_SECONDS = 10
_UNREACHED = (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError)
_TRANSIENT = (*_UNREACHED, httpx.NetworkError, httpx.RemoteProtocolError)


class Connections:
    def __init__(self, url: str, environ: Mapping[str, str]) -> None:
        self._url = httpx.URL(url)
        self._proxy = _proxy(self._url, environ)
        self._idle: list[httpx.AsyncHTTPTransport] = []

    @asynccontextmanager
    async def post(
        self, headers: Mapping[str, str], body: bytes, query: str = ""
    ) -> AsyncIterator[httpx.Response]:
        """Yield a response whose body is yet to be read. httpx's errors, in the block too, become Faults."""
        headers = {"content-type": "application/json", "user-agent": USER_AGENT, **headers}
        limits = {"timeout": {"connect": _CONNECT_SECONDS}}
        url = (
            self._url.copy_with(query=b"&".join(filter(None, [self._url.query, query.encode()])))
            if query
            else self._url
        )
        request = httpx.Request("POST", url, headers=headers, content=body, extensions=limits)
        transport = self._idle.pop() if self._idle else self._open()
        try:
            response = await transport.handle_async_request(request)
            try:
                yield response
            finally:
                await response.aclose()
        except (httpx.RequestError, ssl.SSLError) as error:
            message = f"The request to {self._url.netloc.decode()} failed: {type(error).__name__}: {error}"
            if not isinstance(error, _TRANSIENT) or "CERTIFICATE_VERIFY_FAILED" in message:
                raise Fault("provider", message) from None
            raise (Unreachable if isinstance(error, _UNREACHED) else Transient)(message) from None
        finally:
            self._idle.append(transport)

    async def aclose(self) -> None:
        while self._idle:
            await self._idle.pop().aclose()

    def _open(self) -> httpx.AsyncHTTPTransport:
        try:
            return httpx.AsyncHTTPTransport(verify=_tls(self._url.scheme), proxy=self._proxy)
        except ImportError, ValueError, httpx.InvalidURL:
            raise Fault("harness", "The proxy in the environment is unusable. Name an http:// one.") from None


@cache
def _tls(scheme: str) -> ssl.SSLContext:
    """Loading the authorities takes 35 ms, so it is done once, and only for https."""
    return httpx.create_ssl_context() if scheme == "https" else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


def _proxy(url: httpx.URL, environ: Mapping[str, str]) -> str | None:
    def setting(name: str) -> str:
        return environ.get(f"{name}_proxy") or environ.get(f"{name.upper()}_PROXY", "")

    proxy = setting(url.scheme) or setting("all")
    bypass = urllib.request.proxy_bypass_environment  # type: ignore[attr-defined]
    if not proxy or _is_local(url.host) or bypass(url.netloc.decode(), {"no": setting("no")}):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def _is_local(host: str) -> bool:
    try:
        return ip_address(host).is_loopback or ip_address(host).is_unspecified
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")
