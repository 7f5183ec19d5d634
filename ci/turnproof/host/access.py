"""Who may reach a loopback port of the host."""

from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send


def bearer(connection: HTTPConnection) -> str:
    scheme, _, token = connection.headers.get("authorization", "").partition(" ")
    return token if scheme.lower() == "bearer" else ""


async def refuse(status: int, message: str, scope: Scope, receive: Receive, send: Send) -> None:
    """A WebSocket's handshake gets the same answer as a request."""
    headers = {"www-authenticate": "Bearer"} if status == 401 else None
    await JSONResponse({"error": message}, status, headers)(scope, receive, send)


def local_only(app: ASGIApp) -> ASGIApp:
    """A web page can reach loopback, even by rebinding its name. Its Origin or Host header shows that."""

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        headers, port = HTTPConnection(scope).headers, scope["server"][1]
        hosts = (f"127.0.0.1:{port}", f"localhost:{port}")
        origins = (None, *(f"http://{host}" for host in hosts))
        if headers.get("host") in hosts and headers.get("origin") in origins:
            await app(scope, receive, send)
        else:
            await refuse(403, "A foreign Host or Origin is refused.", scope, receive, send)

    return guarded
