"""Joins the calls of one Codex thread to their results.

A result is in the text that the model got, and in newer files also in an item, which is what the driver
reads. A command that Codex hands back ends later, in an item or in the result of a `write_stdin`.
"""

import re
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import unquote

from turnproof.agents.process.driver import text_of
from turnproof.models import patches
from turnproof.records import MALFORMED, load_json
from turnproof.toolnames import SUBAGENT
from turnproof.transcripts.builder import TraceBuilder
from turnproof.transcripts.code_mode import calls_in
from turnproof.transcripts.lines import Json
from turnproof.transcripts.other_tools import command_line

_STATUS = re.compile(
    r"^(?:(?:Process exited with code|Exit code:) (?P<code>-?\d+)"
    r"|Process running with session ID (?P<id>\d+))$",
    re.MULTILINE,
)
_REFUSED = re.compile(
    r"unsupported (custom tool )?call|failed to |aborted|err(or)?:|tool call (error|failed)"
    r"|missing field |unable to |invalid \w+ id "
    r"|[\w/ ]{1,40} (failed|rejected)\b"
)
_CELL = re.compile(r"Script running with cell ID (\w+)")
_EXIT_CODE = re.compile(r'"exit_code":\s*(-?\d+)')
_PROCESS = re.compile(r'\bsession_id"?:\s*(\d+)')
_WITH_A_STATUS = ("bash", "edit", "write")


@dataclass(slots=True)
class _Waiting:
    """Calls whose result is still to come, and what they have printed so far.

    A script's `processes` are those that it polls or, once it has answered, those that it left running.
    """

    calls: list[str]
    output: list[str] = field(default_factory=list)
    processes: set[str] = field(default_factory=set)


class CodexCalls:
    """A file `has_items` if it records each command that a script runs."""

    def __init__(self, trace: TraceBuilder, key: str, has_items: bool) -> None:
        self._trace, self._key, self._has_items = trace, key, has_items
        self._tools: dict[str, str] = {}
        self._handed_back: set[str] = set()
        self._processes: dict[str, _Waiting] = {}
        self._polls: dict[str, str] = {}
        """The process that each `write_stdin` asks after."""
        self._scripts: dict[str, _Waiting] = {}
        """By the id of an `exec` or a `wait`, or of a cell that is still running."""
        self._left_running: list[_Waiting] = []
        """The commands that Codex handed back to a script. Later scripts poll them."""
        self._unmatched: dict[str, list[str]] = {}
        """The calls of scripts that have no item yet, by their command. A patch's is empty."""

    def called(self, call: str, name: str, arguments: Json | str) -> None:
        given = arguments if isinstance(arguments, dict) else {"input": arguments}
        if name == "exec":
            script = str(given.get("input"))
            self._scripts[call] = _Waiting(self._of_a_script(call, script), [], set(_PROCESS.findall(script)))
        elif name == "wait" and "cell_id" in given:
            self._scripts[call] = self._scripts.pop(str(given["cell_id"]), _Waiting([]))
        else:
            self._call(call, name, arguments)
            if name == "write_stdin":
                self._polls[call] = str(given.get("session_id"))

    def answered(self, call: str, answer: Any) -> None:
        """With what the model was told."""
        text = text_of(answer["content"] if isinstance(answer, dict) else answer)
        if script := self._scripts.pop(call, None):
            self._script_answered(script, text)
            return
        code, process, output = _parsed(text)
        if polled := self._processes.get(self._polls.pop(call, "")):
            polled.output.append(output)
            if code is not None:
                self._trace.returned(polled.calls[0], code == 0, "".join(polled.output), self._key, late=True)
        tool = self._tools.get(call)
        if tool == "bash" and process:
            self._handed_back.add(call)
            self._processes[process] = _Waiting([call], [output])
        elif tool in _WITH_A_STATUS:
            self._trace.returned(call, code == 0 or text.startswith("Success."), output, self._key)
        elif tool == SUBAGENT:
            self._trace.returned(call, '"agent_id"' in text or '"task_name"' in text, text, self._key)
        else:
            self._trace.returned(call, not (code or _REFUSED.match(text)), text, self._key)

    def completed(self, call: str, item: Json) -> None:
        """An item, or the event that older versions write in its place."""
        arguments: Json | str
        ok = item.get("status", "completed") == "completed" and not item.get("exit_code")
        match item:
            case {"type": "CommandExecution" | "exec_command_end"}:
                mark = command_line(item["command"])
                name, arguments, output = "exec_command", {"cmd": mark}, item.get("aggregated_output") or ""
            case {"type": "FileChange"}:
                name, arguments, output, mark = patches.TOOL, _patch(item["changes"]), item["status"], ""
            case {"type": "McpToolCall"}:
                name = mark = f"mcp__{item['server']}.{item['tool']}"
                arguments, error = item.get("arguments") or {}, item.get("error") or {}
                output = text_of((item.get("result") or {}).get("content")) or error.get("message", "")
            case {"type": "mcp_tool_call_end", "result": {"Err": _} | {"Ok": {"isError": True}} as result}:
                output = result.get("Err") or text_of(result["Ok"].get("content"))
                self._trace.returned(call, False, str(output), self._key)
                return
            case _:
                return
        if call not in self._tools:
            if item.get("source") == "user_shell" or not call.startswith("exec-"):
                return
            if scripted := self._unmatched.get(mark):
                call = scripted.pop(0)
            else:
                self._call(call, name, arguments)
        folder = unquote(item["cwd"].removeprefix("file://")) if item.get("cwd") else None
        self._trace.returned(call, ok, output, self._key, folder=folder, late=call in self._handed_back)

    def _call(self, call: str, name: str, arguments: Json | str) -> None:
        self._tools[call] = self._trace.called(call, name, arguments, self._key)[-1].tool

    def _of_a_script(self, script: str, text: str) -> list[str]:
        """An item comes only when its call ends, so the text is the better guide to when each began."""
        written = list(calls_in(text))
        if self._has_items and not all(call.exact for call in written):
            return []
        calls = [f"{script}.{number}" for number in range(1, len(written) + 1)]
        for call, (name, arguments, _) in zip(calls, written, strict=True):
            self._call(call, name, arguments)
            self._unmatched.setdefault(arguments["cmd"] if isinstance(arguments, dict) else "", []).append(
                call
            )
        return calls

    def _script_answered(self, script: _Waiting, text: str) -> None:
        script.output.append(text.partition("\nOutput:\n")[2].removeprefix("\n"))
        if cell := _CELL.match(text):
            self._scripts[cell[1]] = script
            return
        output, completed = "".join(script.output), text.startswith("Script completed")
        running = set(_PROCESS.findall(output))
        for earlier in [one for one in self._left_running if one.processes & script.processes]:
            earlier.output.append(output)
            earlier.processes -= script.processes - running
            if not earlier.processes:
                self._left_running.remove(earlier)
                self._commands_ended(earlier, late=True)
        commands = _Waiting([call for call in script.calls if self._tools[call] == "bash"], [output], running)
        for call in script.calls:
            if call not in commands.calls or not (completed or self._has_items):
                self._trace.returned(call, completed, output, self._key)
        if completed and commands.calls and not self._has_items:
            if running:
                self._left_running.append(commands)
            else:
                self._commands_ended(commands, late=False)
        self._unmatched.pop("", None)

    def _commands_ended(self, commands: _Waiting, *, late: bool) -> None:
        """They share what was printed. An exit code says how one ended only if all agree, or it was alone."""
        output = "".join(commands.output)
        codes = set(map(int, _EXIT_CODE.findall(output)))
        is_known = codes and not commands.processes and (len(commands.calls) == 1 or codes == {0})
        for call in commands.calls:
            self._trace.returned(call, codes == {0} if is_known else None, output, self._key, late=late)

    def close(self) -> None:
        for commands in self._left_running:
            self._commands_ended(commands, late=True)


def _parsed(text: str) -> tuple[int | None, str | None, str]:
    """The exit code, the id of a process that still runs, and the output without Codex's heading."""
    if text.startswith('{"output":'):
        with suppress(*MALFORMED):
            result = load_json(text)
            return int(result["metadata"]["exit_code"]), None, str(result["output"])
    heading, _, output = text.partition("\nOutput:\n")
    if not (statuses := list(_STATUS.finditer(heading))):
        return None, None, text
    code, process = statuses[-1].group("code", "id")
    return None if code is None else int(code), process, output


def _patch(changes: dict[str, Json]) -> str:
    """The patch that these changes came from."""
    lines = []
    for path, change in changes.items():
        lines.append(f"*** {change['type'].capitalize()} File: {path}")
        lines += [f"*** Move to: {change['move_path']}"] if change.get("move_path") else []
        added = change["content"].removesuffix("\n").split("\n") if change["type"] == "add" else []
        lines += [f"+{line}" for line in added] or [change.get("unified_diff", "")]
    return "\n".join(lines)
