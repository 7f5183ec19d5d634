"""The server's HTTP routes and its WebSocket, and the credential that each one takes."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress

from pydantic import TypeAdapter, ValidationError
from starlette.applications import Starlette
from starlette.requests import HTTPConnection, Request
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.routing import Route, WebSocketRoute
from starlette.types import Receive, Scope, Send
from starlette.websockets import WebSocket, WebSocketDisconnect

from turnproof.errors import Fault
from turnproof.host import rpc, tokens
from turnproof.host.access import bearer, refuse
from turnproof.host.clock import Clock
from turnproof.host.core import Host
from turnproof.host.own_model import OwnModel
from turnproof.host.protocol import Projection, Refused
from turnproof.host.thread import cause_of
from turnproof.records import Record, load_json

TICKET_LIFE = 30.0


class Routes:
    """An ASGI application. The bootstrap `secret` is exchanged for the bearer token, and that for tickets."""

    def __init__(self, host: Host, own: OwnModel | None, clock: Clock) -> None:
        self.secret = tokens.new("secret")
        self._token = tokens.new("bearer")
        self._tickets: dict[str, float] = {}
        self._host = host
        self._own = own
        self._clock = clock
        self._app = Starlette(
            routes=[
                Route("/health", _health),
                Route("/token", self._give_token, methods=["POST"]),
                Route("/ticket", self._give_ticket, methods=["POST"]),
                Route("/schema", _schema),
                Route("/projection", self._projection),
                Route("/threads", self._launch, methods=["POST"]),
                Route("/threads/{id}", self._thread),
                Route("/events", self._events),
                WebSocketRoute("/rpc", self._converse),
            ],
            exception_handlers={Refused: _bad_request, ValidationError: _bad_request},
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if lacking := self._lacking(HTTPConnection(scope)):
            await refuse(401, f"This needs {lacking}.", scope, receive, send)
        else:
            await self._app(scope, receive, send)

    def _lacking(self, connection: HTTPConnection) -> str | None:
        given = bearer(connection)
        match connection.scope["type"], connection.scope["path"]:
            case "websocket", _:
                return None if self._tickets.pop(given, 0) > self._clock.now() else "a fresh ticket"
            case _, "/health":
                return None
            case _, "/token":
                return None if tokens.same(given, self.secret) else "the bootstrap secret"
            case _:
                return None if tokens.same(given, self._token) else "the bearer token"

    async def _give_token(self, _: Request) -> Response:
        return JSONResponse({"token": self._token})

    async def _give_ticket(self, _: Request) -> Response:
        now, ticket = self._clock.now(), tokens.new("ticket")
        self._tickets = {old: end for old, end in self._tickets.items() if end > now}
        self._tickets[ticket] = now + TICKET_LIFE
        return JSONResponse({"ticket": ticket})

    async def _projection(self, _: Request) -> Response:
        return _json(await self._host.projection())

    async def _launch(self, request: Request) -> Response:
        body = bytearray()
        async for chunk in request.stream():
            body += chunk
            if len(body) > rpc.MAX_BYTES:
                return JSONResponse({"error": f"The limit is {rpc.MAX_BYTES:,} bytes."}, 413)
        return JSONResponse({"id": await self._perform(rpc.LaunchThread.model_validate_json(body))}, 201)

    async def _thread(self, request: Request) -> Response:
        try:
            return _json(self._host.view(request.path_params["id"]))
        except Refused as refusal:
            return JSONResponse({"error": str(refusal)}, 404)

    async def _events(self, request: Request) -> Response:
        given = request.headers.get("last-event-id") or request.query_params.get("after", "0")
        after: int = TypeAdapter(rpc.Seq).validate_python(given)

        async def frames() -> AsyncIterator[str]:
            async for seq, event in self._host.subscribe(after):
                yield f"id: {seq}\nevent: {event.event}\ndata: {event.model_dump_json()}\n\n"

        return StreamingResponse(frames(), media_type="text/event-stream")

    async def _converse(self, socket: WebSocket) -> None:
        await socket.accept()
        with suppress(WebSocketDisconnect):
            while (message := await socket.receive())["type"] == "websocket.receive":
                frame = message.get("text") or message.get("bytes") or ""
                try:
                    call = rpc.calls().validate_json(frame)
                except ValidationError as error:
                    await _send(socket, rpc.Refusal(id=_id_of(frame), message=_explained(error)))
                    continue
                if isinstance(call, rpc.Subscribe):
                    streaming = asyncio.create_task(self._stream(socket, call))
                    try:
                        await socket.receive()
                    finally:
                        streaming.cancel()
                    return
                await _send(socket, await self._answer(call))

    async def _stream(self, socket: WebSocket, call: rpc.Subscribe) -> None:
        with suppress(WebSocketDisconnect):
            try:
                async for seq, event in self._host.subscribe(call.after):
                    await _send(socket, rpc.Happened(id=call.id, seq=seq, event=event))
            except Fault as fault:
                await _send(socket, rpc.Failure(id=call.id, message=str(fault)))

    async def _answer(self, call: rpc.Command) -> rpc.Answer:
        try:
            return rpc.Returned(id=call.id, value=await self._perform(call))
        except Refused as refusal:
            return rpc.Refusal(id=call.id, message=str(refusal))
        except Exception as error:
            return rpc.Failure(id=call.id, message=cause_of(error)[1])

    async def _perform(self, call: rpc.Command) -> str | Projection | None:
        host = self._host
        match call:
            case rpc.LaunchThread():
                if call.spec and call.criteria is not None:
                    raise Refused("Give criteria or a spec, not both: a spec has a validation of its own.")
                spec = call.spec or self._own_model().spec(call.criteria, call.on_exhausted)
                return await host.launch(spec, call.prompt)
            case rpc.StartThread():
                return await host.start(call.spec)
            case rpc.RestartAgent():
                await host.restart_agent(call.thread)
            case rpc.Send():
                await host.send(call.thread, call.text)
            case rpc.Cancel():
                await host.cancel(call.thread)
            case rpc.KillAgent():
                await host.kill_agent(call.thread)
            case rpc.CreateTask():
                return await host.create_task(call.subject, call.description, depends_on=call.depends_on)
            case rpc.ClaimTask():
                return await host.claim_task(call.task, owner=call.owner, lease=call.lease)
            case rpc.CompleteTask():
                await host.complete_task(call.task, call.claim_id)
            case rpc.CreateWorker():
                spec = call.spec or self._own_model().spec()
                return await host.create_worker(spec, call.goal, wakes=call.wakes, contract=call.contract)
            case rpc.GetProjection():
                return await host.projection()
        return None

    def _own_model(self) -> OwnModel:
        if not self._own:
            raise Refused("This server has no model of its own. Give a spec, or start it with --model.")
        return self._own


async def _health(_: Request) -> Response:
    return JSONResponse({"ok": True})


async def _schema(_: Request) -> Response:
    return JSONResponse(rpc.schema())


async def _send(socket: WebSocket, answer: rpc.Answer) -> None:
    await socket.send_text(answer.model_dump_json())


def _json(record: Record) -> Response:
    return Response(record.model_dump_json(), media_type="application/json")


async def _bad_request(_: Request, error: Exception) -> Response:
    message = _explained(error) if isinstance(error, ValidationError) else str(error)
    return JSONResponse({"error": message}, 400)


def _explained(error: ValidationError) -> str:
    """Without the input, which may hold a token."""
    problems = error.errors(include_input=False)[:5]
    return "; ".join(
        f"{'.'.join(map(str, problem['loc'])) or 'input'}: {problem['msg']}" for problem in problems
    )


def _id_of(frame: str | bytes) -> int:
    with suppress(ValueError, RecursionError):
        match load_json(frame):
            case {"id": int(id)}:
                return id
    return 0
