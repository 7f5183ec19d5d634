"""Codex's sessions: `sessions/YEAR/MONTH/DAY/rollout-TIME-ID.jsonl`. Each subagent has its own."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from turnproof.agents.process.driver import text_of
from turnproof.models.dialects.fields import decode_call
from turnproof.transcripts.builder import MAIN, OpenStep
from turnproof.transcripts.codex_calls import CodexCalls
from turnproof.transcripts.lines import Json
from turnproof.transcripts.reader import LineReader
from turnproof.verdict import Usage

_KINDS = ("session_meta", "response_item", "event_msg", "turn_context")
_CALLS = ("function_call", "custom_tool_call")
_RESULTS = ("function_call_output", "custom_tool_call_output")
# What Codex itself tells the model, in the role of the user.
_CONTEXT = re.compile(r"\s*(# AGENTS\.md instructions|<(\w+)[ >].*</\2>\s*\Z)", re.DOTALL)
_FORKED = "You are the newly spawned agent."
_COUNTS = {
    "input": "input_tokens",
    "output": "output_tokens",
    "cached": "cached_input_tokens",
    "cache_writes": "cache_write_input_tokens",
    "reasoning": "reasoning_output_tokens",
}


def lineage(record: Json) -> tuple[str, str | None]:
    """From a file's first line: its thread's id, and that of the thread that spawned it."""
    match record.get("payload"):
        case {"id": str(own), "source": {"subagent": {"thread_spawn": {"parent_thread_id": str(parent)}}}}:
            return own, parent
        case {"id": str(own)}:
            return own, None
    return "", None


@dataclass(slots=True)
class _CodexThread:
    """`response` is the step that the model's next item joins. It is None once that response is over."""

    calls: CodexCalls
    model: str | None = None
    response: OpenStep | None = None
    total: dict[str, int] | None = None
    """The tokens that it has used so far."""
    prompt: str | None = None
    """The user's message, until the model responds. Codex writes each twice."""
    has_meta: bool = False
    is_copying: bool = False
    """A forked subagent's file begins with a copy of its parent's lines."""
    in_a_task: bool = False


class CodexReader(LineReader):
    agent = "codex"

    def __init__(self, path: Path, parts: Sequence[Path]) -> None:
        super().__init__(path, parts)
        self._threads: dict[str, _CodexThread] = {}
        self._tasks: set[str] = set()
        self._searches = count(1)

    @staticmethod
    def recognises(record: Json) -> bool:
        is_oldest = record.keys() >= {"id", "timestamp", "instructions"}
        return is_oldest or (record.get("type") in _KINDS and isinstance(record.get("payload"), dict))

    def take(self, record: Json, key: str) -> None:
        if key not in self._threads:
            self._threads[key] = _CodexThread(CodexCalls(self.trace, key, has_items="ordinal" in record))
        thread = self._threads[key]
        # The oldest files have bare items.
        kind, payload = (record.get("type"), record["payload"]) if "payload" in record else (None, record)
        if key == MAIN and not thread.has_meta and kind not in ("session_meta", None):
            thread.has_meta = True
            self.trace.lacks_its_start()
        if kind == "session_meta":
            thread.is_copying, thread.has_meta = thread.has_meta and key != MAIN, True
            if key == MAIN:
                self.trace.workspace = self.trace.workspace or str(payload.get("cwd") or "")
                self.trace.version = self.trace.version or str(payload.get("cli_version") or "")
        elif kind == "turn_context":
            thread.model = payload.get("model") or thread.model
        elif kind == "event_msg":
            self._event(payload, thread, key)
        elif thread.is_copying:
            thread.is_copying = not str(payload.get("output")).startswith(_FORKED)
        elif kind == "compacted":
            self.trace.compacted(key)
        elif kind in ("response_item", None):
            self._item(payload, thread, key)

    def close(self) -> None:
        for thread in self._threads.values():
            thread.calls.close()

    def _event(self, event: Json, thread: _CodexThread, key: str) -> None:
        match event:
            case {"type": "task_started"}:
                task = str(event.get("turn_id"))
                thread.is_copying &= task in self._tasks
                self._tasks.add(task)
                thread.in_a_task, thread.response, thread.prompt = False, None, None
                self.trace.woken("notification", key)
            case {"type": "token_count", "info": {"total_token_usage": dict()} as info}:
                self._counted(info, thread, key)
            case _ if thread.is_copying:
                pass
            case {"type": "user_message"} if thread.prompt is None:
                self._told(event["message"], thread, key)
            case {"type": "item_completed", "item": {"type": "UserMessage"} as item} if thread.prompt is None:
                self._told(text_of(item["content"]), thread, key)
            case {"type": "item_completed", "item": item}:
                thread.calls.completed(item["id"], item)
            case {"type": "exec_command_end" | "mcp_tool_call_end"}:
                thread.calls.completed(event["call_id"], event)
            case {"type": "error", "message": str(error)} | {
                "type": "task_complete",
                "error": {"message": error},
            }:
                self.trace.ended("failed", key, error)
            case {"type": "task_complete"} if key != MAIN or self.trace.is_working:
                self.trace.ended("completed", key)
            case {"type": "turn_aborted"}:
                self.trace.ended("cancelled", key)

    def _item(self, item: Json, thread: _CodexThread, key: str) -> None:
        trace, kind = self.trace, item.get("type")
        if kind in _RESULTS:
            thread.response = None
            thread.calls.answered(item["call_id"], item["output"])
        elif kind in _CALLS:
            self._respond(thread, key)
            call, name, namespace = item["call_id"], item["name"], item.get("namespace") or "functions"
            arguments = decode_call(call, name, item.get("arguments", item.get("input"))).arguments
            thread.calls.called(call, name if namespace == "functions" else f"{namespace}.{name}", arguments)
        elif kind == "local_shell_call":
            self._respond(thread, key)
            thread.calls.called(item["call_id"], "local_shell", {"command": item["action"]["command"]})
        elif kind == "web_search_call":  # The provider runs it.
            self._respond(thread, key)
            call = item.get("id") or f"search-{next(self._searches)}"
            trace.called(call, "web_search", item.get("action") or {}, key)
            trace.returned(call, item.get("status") == "completed", "", key)
        elif kind in ("reasoning", "tool_search_call"):
            self._respond(thread, key)
        elif kind == "message" and item["role"] == "assistant":
            self._respond(thread, key)
            trace.said(text_of(item["content"]), key)
            if item.get("phase") != "commentary":
                trace.ended("completed", key)
        elif kind == "message" and item["role"] == "user":
            text = text_of(item["content"])
            if not _CONTEXT.match(text) and text != thread.prompt:
                self._told(text, thread, key)

    def _told(self, text: str, thread: _CodexThread, key: str) -> None:
        (self.trace.steered if thread.in_a_task else self.trace.prompted)(text, key)
        thread.prompt, thread.response, thread.in_a_task = text, None, bool(self._tasks)

    def _respond(self, thread: _CodexThread, key: str) -> None:
        """The file does not mark responses. One ends at a result, a prompt or a new count of tokens."""
        thread.response, thread.prompt = thread.response or self.trace.step(thread.model, key), None

    def _counted(self, info: Json, thread: _CodexThread, key: str) -> None:
        """The same count comes again with each change of the rate limits."""
        before, thread.total = thread.total, _counts(info["total_token_usage"])
        step = self.trace.latest_step(key)
        if thread.is_copying or not step:
            return
        if before == thread.total and any(before.values()):
            return
        if before and thread.total["input"] >= before["input"]:
            spent = {name: max(total - before[name], 0) for name, total in thread.total.items()}
        else:  # The total starts again when a session is resumed, and a fork's includes its parent's.
            spent = _counts(info.get("last_token_usage") or info["total_token_usage"])
        step.usage, thread.response = Usage(**spent) + (step.usage or Usage()), None


def _counts(usage: Json) -> dict[str, int]:
    return {ours: int(usage.get(theirs) or 0) for ours, theirs in _COUNTS.items()}
