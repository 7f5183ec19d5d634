"""The server's log: a redacted line for each event, which is safe to show and to keep."""

import json
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Literal, TextIO

from turnproof.host import tokens
from turnproof.host.protocol import ThreadSpec
from turnproof.redaction import Redactor, clip
from turnproof.trace import Event

LogFormat = Literal["text", "json"]
LIMITS = {"text": 200, "json": 8_000}


class Log:
    def __init__(self, stream: TextIO, format: LogFormat) -> None:
        self._stream = stream
        self._format = format
        self._redact = Redactor.from_environment().with_secrets(patterns=[tokens.PATTERN])

    def hide(self, secrets: tuple[str, ...]) -> None:
        self._redact = self._redact.with_secrets(secrets)

    def write(self, event: Event, spec: ThreadSpec | None = None) -> None:
        redact = spec.redactor(self._redact) if spec else self._redact

        def safe(text: str) -> str:
            return clip(redact(text), LIMITS[self._format])

        fields = _each_string(event.model_dump(mode="json", exclude={"claim_id"}), safe)
        if self._format == "json":
            line = json.dumps(fields)
        else:
            del fields["at"]
            name = fields.pop("event")
            shown = (
                f"{key}={json.dumps(value)}" for key, value in fields.items() if value not in (None, "", [])
            )
            line = " ".join([name, *shown])
        # A CI runner obeys `##[` anywhere in a line. In a JSON string, the escape reads back the same.
        with suppress(OSError):  # The work does not stop for want of a reader.
            print(line.replace("##[", r"##\u005b"), file=self._stream, flush=True)


def _each_string(value: Any, change: Callable[[str], str]) -> Any:
    match value:
        case str():
            return change(value)
        case list():
            return [_each_string(item, change) for item in value]
        case dict():
            return {change(key): _each_string(item, change) for key, item in value.items()}
        case _:
            return value
