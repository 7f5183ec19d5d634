"""Calls that went past a fake command, or could have, and so left no trace of themselves."""

import re

from turnproof.checks.check import Breach, Check
from turnproof.checks.needs import CannotTell
from turnproof.checks.transcript import Call, Transcript
from turnproof.trace import AttemptStarted

_OTHER_PATH = r"\benv +(-\w*i|-\s|--ignore-env)|\bcommand +-p\b|\bPATH=|\bunset +PATH\b|/activate\b"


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
    """A path that nothing covers is in the workspace, or has no program, or one that Landlock closes."""
    word = rf"{re.escape(name)}(?![\w./-])"
    aimed = re.compile(rf"bin/{word}['\"]? +[^\s;&|<>]|({_OTHER_PATH}).*(?<![\w./-]){word}", re.DOTALL)
    not_found = re.compile(
        rf"(: |/){word}: ((command )?not found|No such file|Permission denied)|env: .?{word}.?: No such file"
    )
    reached = {call.step for call in transcript.calls if call.is_fake and call.tool == name}
    for call in (call for call in transcript.calls if call.tool == "bash"):
        if not_found.search(call.output or "") or (call.step not in reached and aimed.search(call.command)):
            return call
    return None
