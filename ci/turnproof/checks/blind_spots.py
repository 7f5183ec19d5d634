"""What a trace may hide from a selector, so that a check with it could neither pass nor fail fairly."""

import posixpath
import re
from collections.abc import Collection

from turnproof import trace as events
from turnproof.checks.check import Check
from turnproof.checks.needs import CannotTell
from turnproof.checks.selectors import Selector
from turnproof.checks.transcript import Transcript
from turnproof.toolnames import SUBAGENT, tool_key

_READS = re.compile(r"\b(cat|sed|head|tail|nl|less|bat|awk|rg|grep)\b")


def require_visible(check: Check, transcript: Transcript, fake_commands: Collection[str]) -> None:
    """Raises CannotTell."""
    faked = {name for _, start in transcript.each(events.AttemptStarted) for name in start.fakes}
    for selector in check.selectors:
        if selector.tool in fake_commands and selector.tool not in faked:
            raise CannotTell(f"{selector.tool} was not a fake in this attempt")
        if selector.tool == "read" and _may_have_read_by_shell(selector, transcript):
            advice = "Select the command instead."
            raise CannotTell("Codex reads through its shell, and has no `read`", "unsupported", advice)
    for tool, argument in check.arguments_read:
        _require_argument(tool or "", argument, transcript)


def require_no_unseen_work(check: Check, transcript: Transcript) -> None:
    """For a check that has held. A pi extension's subagent is a program of its own, which is not traced."""
    if transcript.is_imported or check.subject != "conduct" or not check.holds_by_absence:
        return
    if not any(one.tool and not one.thread and _is_work(one, check) for one in check.sought):
        return
    delegated = any(call.ok and tool_key(call.tool) == SUBAGENT for call in check.scope(transcript).calls)
    if delegated and not any(start.parent for _, start in transcript.each(events.ThreadStarted)):
        advice = 'A selector with `thread: "1"` checks the main agent alone.'
        raise CannotTell("the work of its subagent is not seen", "unsupported", advice)


def _is_work(selector: Selector, check: Check) -> bool:
    """A count of the delegations themselves is about the main agent."""
    return tool_key(selector.tool or "") != SUBAGENT or selector in check.forbidden


def _may_have_read_by_shell(selector: Selector, transcript: Transcript) -> bool:
    path = selector.wanted.get("arguments", {}).get("path")
    commands = (
        str(call.arguments.get("command"))
        for _, call in transcript.each(events.ToolCalled)
        if call.tool == "bash" and call.native == "exec_command"
    )
    name = posixpath.basename(path) if isinstance(path, str) else ""
    return any(name in command and _READS.search(command) for command in commands)


def _require_argument(tool: str, argument: str, transcript: Transcript) -> None:
    """Only the model's requests tell which arguments an extension's tool takes."""
    requests = (ask for _, ask in transcript.each(events.ModelRequested) if ask.parameters)
    taken = [name for ask in requests for name in ask.parameters.get(tool_key(tool), ())]
    given = (name for call in transcript.calls if call.tool == tool for name in call.arguments)
    if taken and argument not in taken and argument not in given:
        advice = f"It takes {', '.join(dict.fromkeys(taken))}."
        raise CannotTell(f"{tool} has no argument `{argument}`", "invalid", advice)
