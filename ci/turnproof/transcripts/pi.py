"""pi's sessions. The file is a tree. Every branch is read, since the calls of each were really made."""

from turnproof.agents.pi import call_id
from turnproof.agents.process.driver import text_of
from turnproof.transcripts.lines import Json
from turnproof.transcripts.reader import LineReader
from turnproof.verdict import Usage


class PiReader(LineReader):
    agent = "pi"
    _has_begun = False

    @staticmethod
    def recognises(record: Json) -> bool:
        match record:
            case {"type": "session", "cwd": _} | {"type": "message", "message": {"role": _, "content": _}}:
                return True
        return False

    def take(self, record: Json, key: str) -> None:
        trace = self.trace
        if not self._has_begun and record.get("type") != "session":
            trace.lacks_its_start()
        self._has_begun = True
        match record.get("type"):
            case "session":
                trace.workspace = str(record.get("cwd") or "")
            case "compaction":
                trace.compacted()
            case "custom_message":
                trace.woken("wake")
            case "message":
                self._message(record["message"])

    def _message(self, message: Json) -> None:
        match message["role"]:
            case "user":
                self.trace.steered(text_of(message["content"]))
            case "assistant":
                self._responded(message)
            case "toolResult":
                output = text_of(message.get("content"))
                self.trace.returned(call_id(message["toolCallId"]), not message.get("isError"), output)

    def _responded(self, message: Json) -> None:
        trace, counts = self.trace, message.get("usage")
        step = trace.step(message.get("model"))
        step.stop = str(message.get("stopReason") or "")
        if counts:
            step.usage = _usage(counts)
            # pi writes 0 for a price or a count that it does not know. Only a failed request is really free.
            cost = float((counts.get("cost") or {}).get("total") or 0)
            is_free = step.stop in ("error", "aborted") and not step.usage.input + step.usage.output
            step.cost = cost if cost or is_free else None
        trace.said(text_of(message["content"]))
        for block in () if isinstance(message["content"], str) else message["content"]:
            if block["type"] == "toolCall":
                trace.called(call_id(block["id"]), block["name"], block.get("arguments") or {})
        if step.stop == "error":
            trace.ended("failed", error=str(message.get("errorMessage") or "The model request failed."))
        elif step.stop == "aborted":
            trace.ended("cancelled")
        elif not step.calls:
            trace.ended("completed")


def _usage(counts: Json) -> Usage:
    cached, writes = counts.get("cacheRead") or 0, counts.get("cacheWrite") or 0
    return Usage(
        input=(counts.get("input") or 0) + cached + writes,
        output=counts.get("output") or 0,
        cached=cached,
        cache_writes=writes,
        reasoning=counts.get("reasoning") or 0,
    )
