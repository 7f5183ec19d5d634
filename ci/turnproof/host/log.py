"""The server's log: a redacted line for each event, which is safe to show and to keep."""

import json
from contextlib import suppress
from typing import TextIO

from turnproof.host.protocol import ThreadSpec
from turnproof.redaction.collect import Secrets
from turnproof.redaction.publish import Bounds, publishable
from turnproof.text import LogFormat, inert
from turnproof.trace import Event

BOUNDS = {"text": Bounds(characters=200, items=20), "json": Bounds(characters=8_000, items=200)}


class EventLog:
    def __init__(self, stream: TextIO, format: LogFormat) -> None:
        self._stream = stream
        self._format = format
        self._secrets = Secrets()

    def hide(self, secrets: Secrets) -> None:
        self._secrets |= secrets

    def write(self, event: Event, spec: ThreadSpec | None = None) -> None:
        redact = (self._secrets | spec.secrets() if spec else self._secrets).redactor()
        safe = publishable(event, redact, BOUNDS[self._format])
        fields = safe.model_dump(mode="json", exclude={"claim_id"})
        if self._format == "json":
            line = json.dumps(fields)
        else:
            del fields["at"]
            name = fields.pop("event")
            shown = (
                f"{key}={json.dumps(value)}" for key, value in fields.items() if value not in (None, "", [])
            )
            line = " ".join([name, *shown])
        with suppress(OSError):  # A closed log must not stop the work.
            print(inert(line), file=self._stream, flush=True)
