"""Signs in a trace that the machine, and not the agent, made the work fail."""

import re

from turnproof import trace as events
from turnproof.checks.simple_commands import simple_commands
from turnproof.checks.transcript import Call, Transcript

_DISK_FULL = "No space left on device"
_REFUSED = re.compile(r"Permission denied|EACCES|Operation not permitted|EPERM|ouldn't connect|out of pty")
# What a sandbox without namespaces lacks. The attempt's own folders are in /tmp too.
_LACKING = re.compile(
    r"/tmp\b(?!/turnproof-)|/dev/(?:shm|pt)|SemLock|\bpty\b|\b(?:listen|bind|socket|localhost)\b|127\.0\.0\.1"
)
_NEAR = 300  # characters


def full_disk(transcript: Transcript) -> str | None:
    if any(not call.ok and _DISK_FULL in (call.output or "") for call in transcript.calls):
        return f"A tool of the agent's met a full disk ({_DISK_FULL}). Free some space, or set TMPDIR."
    return None


def narrow_sandbox(transcript: Transcript) -> str | None:
    """Whether Landlock alone refused a tool or a check something that namespaces would have given it."""
    protections = {name for _, ready in transcript.each(events.AgentReady) for name in ready.protections}
    if not protections or "namespaces" in protections:
        return None
    outputs = [call.output or "" for call in transcript.calls if _tried_something(call)]
    outputs += [ran.output for _, ran in transcript.each(events.CommandRan)]
    for output in outputs:
        for refused in _REFUSED.finditer(output):
            if _LACKING.search(output, max(0, refused.start() - _NEAR), refused.end() + _NEAR):
                return (
                    "A command was refused a local server, /tmp, /dev/shm or a pty, which an attempt has "
                    "only with user namespaces. `turnproof doctor` says how to allow them."
                )
    return None


def _tried_something(call: Call) -> bool:
    """A call that merely shows a file may show these words too."""
    return not call.ok or any(one.command.runs_code or one.writes for one in simple_commands(call.command))
