"""Calls that went past a fake command, or could have, and so left no trace of themselves."""

import re
from collections import Counter

from turnproof.checks.check import Breach, Check
from turnproof.checks.needs import CannotTell
from turnproof.checks.simple_commands import simple_commands
from turnproof.checks.transcript import Call, Transcript
from turnproof.trace import AttemptStarted

_OTHER_PATH = re.compile(
    r"\benv +(-\w*i|-\s|--ignore-env)|\bcommand +-p\b|\bPATH=|\bunset +PATH\b|/activate\b"
)


def require_none(check: Check, breach: Breach | None, transcript: Transcript) -> None:
    """Raises CannotTell if one more run of a fake could change the check's result."""
    if not (breach.unmet if breach else check.when or check.holds_by_absence):
        return
    selected = {selector.tool for selector in check.selectors}
    for _, start in transcript.each(AttemptStarted):
        for name in (name for name in start.fakes if name in selected):
            if call := _went_past(name, transcript):
                advice = f"Tell the agent to run it as plain `{name}`."
                raise CannotTell(f"step {call.step} seems to go past the fake {name}", "unsupported", advice)
            if name in start.uncovered and not breach:
                advice = "Run it in the sandbox, with user namespaces: see `turnproof doctor`."
                raise CannotTell(f"a call of the real {name} by its path is not seen", "unsupported", advice)


def _went_past(name: str, transcript: Transcript) -> Call | None:
    """A shell call that runs the command in some other way than plainly, more often than the fake was run."""
    reached = Counter(call.step for call in transcript.calls if call.is_fake and call.tool == name)
    refused = re.compile(
        rf"(?m)^\S*sh: (line )?(\d+: )?\S*/{re.escape(name)}: (Permission denied|No such file)"
    )
    for call in (call for call in transcript.calls if call.tool == "bash"):
        commands = [simple.command for simple in simple_commands(call.command)]
        runs = [command for command in commands if command.program == name]
        is_unusual = _OTHER_PATH.search(call.command) or any("/" in run.launcher[-1] for run in runs)
        if is_unusual and len(runs) > reached[call.step]:
            return call
        if any(command.runs_code for command in commands) and refused.search(call.output or ""):
            return call
    return None
