"""Claude Code's sessions: `projects/PROJECT/ID.jsonl`, with the subagents in `ID/subagents/`.

What `claude -p --output-format stream-json` prints has the same messages, and is read too.
"""

import re
from collections.abc import Sequence
from pathlib import Path

from turnproof.agents.process.driver import text_of
from turnproof.models.dialects.messages import decode_usage
from turnproof.transcripts.builder import MAIN
from turnproof.transcripts.lines import Json
from turnproof.transcripts.reader import LineReader

_BOOKKEEPING = ("queue-operation", "last-prompt", "mode", "permission-mode", "ai-title", "custom-title")
# The user's own shell commands, and what Claude Code tells the model by itself.
_NOT_A_PROMPT = re.compile(r"\s*<(local-command-|bash-(input|stdout|stderr)>|user-memory-input>)")
_COMMAND = re.compile(r"<command-(name|args)>(.*?)</command-\1>", re.DOTALL)
_INTERRUPTED = "[Request interrupted by user"
_TASK = re.compile(r"<task-id>([^<]*)")


def subagent_files(path: Path) -> list[Path]:
    folder = path.with_suffix("") / "subagents"
    return sorted(filter(Path.is_file, folder.rglob("agent-*.jsonl")))


def lineage(record: Json) -> tuple[str, str | None]:
    """From the first line of a subagent's file: its id, and its session's."""
    return str(record.get("agentId")), str(record.get("sessionId")) if record.get("isSidechain") else None


class ClaudeReader(LineReader):
    agent = "claude"

    def __init__(self, path: Path, parts: Sequence[Path]) -> None:
        super().__init__(path, parts)
        self._filed = {part.stem for part in parts}
        self._subagents: set[str] = set()
        self._seen: set[int] = set()
        self._responses: dict[str, object] = {}
        self._folders: dict[str, str | None] = {}
        """Where the shell stood, for each call so far."""
        self._command: str | None = None
        """A slash command, which is a turn only if the model is then asked."""
        self._is_a_subagents_file: bool | None = None
        self._asides = 0
        self._is_chained = False
        self._early: dict[str, tuple[Json, Json]] = {}
        """Claude Code 2.1 sometimes writes a result a line or two before its call."""

    @staticmethod
    def recognises(record: Json) -> bool:
        match record:
            case {"type": "user" | "assistant", "message": {"content": _}}:
                return True
            case {"type": "summary", "leafUuid": _} | {"type": "file-history-snapshot"}:
                return True
            case {"type": str(kind), "sessionId": _}:
                return kind in _BOOKKEEPING
        return False

    def take(self, record: Json, key: str) -> None:
        trace, kind = self.trace, record.get("type")
        if key == MAIN and (folder := record.get("cwd")):
            trace.workspace = trace.workspace or str(folder)
            trace.version = trace.version or str(
                record.get("version") or record.get("claude_code_version") or ""
            )
        if key == MAIN and not self._is_chained and "parentUuid" in record:
            self._is_chained = True
            if _goes_on_from_elsewhere(record):
                trace.lacks_its_start()
        if kind in ("user", "assistant"):
            self._message(record, key or self._thread_of(record))
        elif kind == "progress":
            self._progress(record["data"], record)
        elif kind == "attachment" and (queued := record["attachment"]).get("type") == "queued_command":
            if queued.get("commandMode", "prompt") == "prompt" and not queued.get("isMeta"):
                trace.steered(text_of(queued.get("prompt")), key)
        elif kind == "system" and record.get("subtype") in ("compact_boundary", "microcompact_boundary"):
            trace.compacted(key)
        elif kind == "system" and record.get("subtype") == "local_command":
            self._command = None

    def _thread_of(self, record: Json) -> str:
        """Before version 2, a subagent's lines were among its parent's."""
        aside = bool(record.get("isSidechain"))
        if self._is_a_subagents_file is None:
            self._is_a_subagents_file = aside
        if aside and not self._is_a_subagents_file:
            self._asides += record.get("parentUuid", "") is None
            return f"agent-{record.get('agentId') or self._asides}"
        return str(record.get("parent_tool_use_id") or MAIN)

    def _progress(self, progress: Json, record: Json) -> None:
        """Some versions repeat a subagent's calls and results here. Its own file is fuller."""
        if progress.get("type") == "agent_progress":
            key = f"agent-{progress.get('agentId') or record.get('parentToolUseID')}"
            if key not in self._filed and progress["message"].get("type") in ("user", "assistant"):
                self._message(progress["message"], key)

    def _message(self, record: Json, key: str) -> None:
        content = record["message"]["content"]
        blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
        # A session that is resumed can repeat its earlier lines.
        marks = (block.get("id") or block.get("tool_use_id") or block.get("text") for block in blocks)
        identity = hash(
            (key, record.get("uuid"), record.get("timestamp"), record["message"].get("id"), *marks)
        )
        if record.get("uuid") and identity in self._seen:
            return
        self._seen.add(identity)
        if record["type"] == "assistant":
            self._responded(record, blocks, key)
        elif results := [block for block in blocks if block["type"] == "tool_result"]:
            details = record.get("toolUseResult", record.get("tool_use_result"))
            for result in results:
                self._returned(result, details if isinstance(details, dict) else {}, key)
        elif record.get("isCompactSummary"):
            self.trace.compacted(key)
        elif text_of(blocks).startswith(_INTERRUPTED):
            self.trace.ended("cancelled", key)
        elif key == MAIN and not record.get("isMeta"):
            self._told(text_of(blocks))

    def _told(self, text: str) -> None:
        trace = self.trace
        if text.startswith("<task-notification>"):
            # As under the driver, a run lasts until its subagents have reported.
            if self._subagents.isdisjoint(_TASK.findall(text)):
                trace.notified(text)
        elif text.lstrip().startswith("<command-"):
            self._command = " ".join(part for _, part in _COMMAND.findall(text)).strip()
        else:
            self._command = None
            if not _NOT_A_PROMPT.match(text):
                trace.prompted(text)

    def _responded(self, record: Json, blocks: list[Json], key: str) -> None:
        """Each block of a response has a line of its own, with the usage up to then."""
        trace, message = self.trace, record["message"]
        if message.get("model") == "<synthetic>":
            if record.get("isApiErrorMessage"):
                trace.ended("failed", key, text_of(blocks))
            return
        if key == MAIN and self._command is not None:
            trace.prompted(self._command)
            self._command = None
        step, response = trace.latest_step(key), message.get("id") or object()
        if not step or response != self._responses.get(key):
            step, self._responses[key] = trace.step(message.get("model"), key), response
        step.stop = str(message.get("stop_reason") or step.stop)
        step.usage = decode_usage(message["usage"]) if message.get("usage") else step.usage
        for block in blocks:
            if block["type"] == "text":
                trace.said(block["text"], key)
            elif block["type"] == "tool_use":
                self._folders[block["id"]] = record.get("cwd")
                trace.called(block["id"], block["name"], block.get("input") or {}, key)
                if early := self._early.pop(block["id"], None):
                    self._returned(*early, key)
        if not step.calls and step.stop != "tool_use" and (step.stop or text_of(blocks)):
            trace.ended("completed", key)

    def _returned(self, result: Json, details: Json, key: str) -> None:
        call, output = result["tool_use_id"], text_of(result.get("content"))
        if call not in self._folders:
            self._early[call] = result, details
            return
        # Claude Code explains an exit code of 1 from grep, diff or test, and calls it no error.
        ok = not (result.get("is_error") or details.get("returnCodeInterpretation"))
        self.trace.returned(
            call, ok, output, key, folder=self._folders[call], was_stopped=output.startswith(_INTERRUPTED)
        )
        if subagent := details.get("agentId"):
            self._subagents.add(subagent)
            count = details.get("totalToolUseCount")
            calls = count if isinstance(count, int) else None
            self.trace.delegated(call, f"agent-{subagent}", f"agent-{call}", call, calls=calls)


def _goes_on_from_elsewhere(first: Json) -> bool:
    """Each line names the one before. A session that clears its context opens with the plan's refusal."""
    match first:
        case {"type": "user", "message": {"content": [{"is_error": True}, *_]}}:
            return False
    return bool(first["parentUuid"]) and first.get("type") in ("user", "assistant")
