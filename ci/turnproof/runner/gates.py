"""Gates: loopback HTTP dependencies that hold a request until a condition is seen, and then answer."""

import secrets
from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING

from turnproof.runner.recorder import Recorder
from turnproof.scenario.schema import Gate
from turnproof.trace import GateAnswered, GateHeld

if TYPE_CHECKING:
    from starlette.types import Receive, Scope, Send

REFUSAL = 503


class Gates:
    """One attempt's gates. A scenario needs their addresses before it can say what they answer."""

    def __init__(self, names: Iterable[str], recorder: Recorder, *, failing: bool) -> None:
        self.answers: Mapping[str, Gate] = {}
        self.ports: tuple[int, ...] = ()
        self.watching = True
        self._names = {f"/{name}/{secrets.token_hex(6)}": name for name in names}
        self._recorder = recorder
        self._status = REFUSAL if failing else 200

    @asynccontextmanager
    async def serving(self) -> AsyncIterator[dict[str, str]]:
        """Yields each gate's address, as the value `NAME_url`."""
        if not self._names:
            yield {}
            return
        from turnproof.loopback import listening

        async with listening(self) as port:
            self.ports = (port,)
            yield {f"{name}_url": f"http://127.0.0.1:{port}{path}" for path, name in self._names.items()}

    async def __call__(self, scope: "Scope", receive: "Receive", send: "Send") -> None:
        name = self._names.get(scope["path"], "")
        status, body = 404, "There is no such gate."
        if gate := self.answers.get(name):
            if self.watching:  # The probe's requests are not the agent's.
                self._recorder.add(GateHeld(gate=name))
                await self._recorder.until(lambda: self._opens(gate))
                self._recorder.add(GateAnswered(gate=name, status=self._status))
            status, body = (
                self._status,
                gate.answer if self._status != REFUSAL else "The service is unavailable.",
            )
        headers = [
            (b"content-type", b"text/plain; charset=utf-8"),
            (b"content-length", b"%d" % len(body.encode())),
        ]
        await send({"type": "http.response.start", "status": status, "headers": headers})
        await send({"type": "http.response.body", "body": body.encode()})

    def _opens(self, gate: Gate) -> bool:
        seen = self._recorder.has_seen
        return (seen(gate.after) and bool(gate.after or not gate.or_after)) or any(
            seen([c]) for c in gate.or_after
        )
