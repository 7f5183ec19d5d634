"""The built-in agent's conversation, appended to a file that is both its wire log and its memory."""

import json
from pathlib import Path
from typing import Any

from turnproof.errors import Fault
from turnproof.models.conversation import Message, ToolCall
from turnproof.redaction.mask import Mask

_HEADER = b'{"format": 1}\n'
_INTERRUPTED = "This call was interrupted. It may or may not have taken effect."


class ConversationFile:
    def __init__(self, path: Path, mask: Mask, *, resume: bool) -> None:
        self._mask = mask
        path.parent.mkdir(parents=True, exist_ok=True)
        saved = path.read_bytes() if resume and path.exists() else b""
        whole = saved[: saved.rfind(b"\n") + 1]  # A kill may have left half a line.
        if whole and not whole.startswith(_HEADER):
            raise Fault("agent", f"{path} is in a format that this turnproof does not know. Upgrade it.")
        try:
            self.messages = [_message(json.loads(line)) for line in whole.splitlines()[1:]]
        except (ValueError, TypeError, KeyError) as error:
            raise Fault("agent", f"{path} is damaged, so its thread cannot be resumed.") from error
        self._file = path.open("ab")
        if self._file.tell() > len(whole):
            self._file.truncate(len(whole))
        if not whole:
            self._file.write(_HEADER)

    def add(self, message: Message) -> None:
        calls = [{"id": call.id, "name": call.name, "arguments": call.arguments} for call in message.calls]
        fields = {name: getattr(message, name) for name in Message.__slots__} | {"calls": calls}
        self._file.write(self._mask(json.dumps(fields).encode()) + b"\n")
        self._file.flush()
        self.messages.append(message)

    def answer_open_calls(self) -> None:
        """Providers refuse a conversation in which a call has no result."""
        for answered, message in enumerate(reversed(self.messages)):
            if message.role != "tool":
                for call in message.calls[answered:]:
                    self.add(Message("tool", _INTERRUPTED, call=call.id, failed=True))
                return

    def close(self) -> None:
        self._file.close()


def _message(fields: dict[str, Any]) -> Message:
    calls = tuple(ToolCall(**call) for call in fields.pop("calls"))
    return Message(calls=calls, **fields)
