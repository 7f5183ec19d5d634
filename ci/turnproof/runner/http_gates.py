"""HTTP gates: loopback services that hold a request until stated events have happened, and then answer."""

import secrets
from collections.abc import Iterable, Mapping
from contextlib import AbstractAsyncContextManager, nullcontext
from functools import partial
from typing import Self

from starlette.types import Receive, Scope, Send

from turnproof.loopback import listener, serving
from turnproof.runner.recorder import Recorder
from turnproof.scenario.schema import HttpGate
from turnproof.trace import GateAnswered, GateHeld

REFUSAL = 503


class HttpGates:
    """One attempt's port for its gates. It is opened first, since the scenario's templates use the `urls`."""

    def __init__(self, names: Iterable[str], *, failing: bool) -> None:
        self._names = {f"/{name}/{secrets.token_hex(6)}": name for name in names}
        self._failing = failing
        self._holding = True
        self._socket = listener() if self._names else None
        port = self._socket.getsockname()[1] if self._socket else 0
        self.ports = (port,) if port else ()
        self.urls = {name: f"http://127.0.0.1:{port}{path}" for path, name in self._names.items()}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._socket:
            self._socket.close()

    def serve(self, gates: Mapping[str, HttpGate], recorder: Recorder) -> AbstractAsyncContextManager[None]:
        """Serve during the block."""
        return (
            serving(partial(self._answer, gates, recorder), self._socket) if self._socket else nullcontext()
        )

    def stop_holding(self) -> None:
        """Later requests are the checks' own. They are answered at once, and are no events."""
        self._holding = False

    async def _answer(
        self, gates: Mapping[str, HttpGate], recorder: Recorder, scope: Scope, _: Receive, send: Send
    ) -> None:
        name = self._names.get(scope["path"], "")
        status, body = 404, "There is no such gate."
        if gate := gates.get(name):
            status, body = (REFUSAL, "The service is unavailable.") if self._failing else (200, gate.answer)
            if self._holding:
                recorder.add(GateHeld(gate=name))
                await recorder.until(lambda: _opens(gate, recorder))
                recorder.add(GateAnswered(gate=name, status=status))
        data = body.encode()
        headers = [(b"content-type", b"text/plain; charset=utf-8"), (b"content-length", b"%d" % len(data))]
        await send({"type": "http.response.start", "status": status, "headers": headers})
        await send({"type": "http.response.body", "body": data})


def _opens(gate: HttpGate, recorder: Recorder) -> bool:
    if any(recorder.has_seen([condition]) for condition in gate.or_after):
        return True
    return recorder.has_seen(gate.after) if gate.after else not gate.or_after
