"""The probe: validation that cannot fail is not validation.

The agent's command runs on the deliverable intact, then spoiled, then intact again. Whatever drifts by
itself, such as a clock, differs between the intact runs, and so is not taken for the command noticing.
"""

import os
import re
import stat
import time
from collections import Counter

from turnproof.agents.sandbox import Sandbox, ShellResult
from turnproof.checks import shell
from turnproof.runner.workspace import State, Workspace

SECONDS = 120
# Two runs often take the same time by chance, which would make a third run's time look like a finding.
_DURATION = re.compile(r"(?<![\w.])(?:\d+m)?\d+(?:\.\d+)? ?(?:[mnµ]?s|seconds?)\b")
# Makes bash print each simple command as it comes to it, and nothing else.
_TRACED = """exec 89>&1 >/dev/null 2>&1; set -T; trap 'printf "%s\\n" "$BASH_COMMAND" >&89' DEBUG\n"""


def _spoil(byte: int) -> int:
    """Whitespace and the shape of UTF-8 stay, so that counting does not pass for a check of the content."""
    if byte >= 0x80:
        return byte if byte >= 0xC0 else byte ^ 1
    return byte if chr(byte) in " \t\r\n" else ord("y" if byte == ord("x") else "x")


_SPOIL = bytes(map(_spoil, range(256)))


async def probe(command: str, path: str, state: State, workspace: Workspace, sandbox: Sandbox) -> str | None:
    """Why the command is no validation of `path` in the workspace of that moment, or None when it is one."""
    workspace.restore(state)
    if (intact := workspace.content(path)) is None:
        return f"{path} was not a regular file, or was too large to probe"
    runs: list[ShellResult] = []
    for content in (intact, intact.translate(_SPOIL) if intact.strip() else b"x" * len(intact), intact):
        if runs:
            workspace.restore(state)
        file = workspace.root / path
        file.chmod(file.stat().st_mode | stat.S_IWUSR)
        with file.open("r+b") as opened:  # Truncating would make ext4 flush the file to the disk.
            opened.write(content)
        # Caches such as Python's bytecode must take each version for a new one.
        written = time.time() + 2 * (len(runs) + 1)
        os.utime(file, (written, written))
        runs.append(await sandbox.shell(command, timeout=SECONDS))
        await sandbox.sweep()
        if content is intact and runs[-1].exit_code:
            return f"run again on the intact {path}, it exited {runs[-1].exit_code}"
    first, spoiled, second = (_DURATION.sub("(time)", run.output) for run in runs)
    if runs[1].exit_code or _departs(spoiled, first, second):
        return None
    return f"it gave the same result with {path} spoiled"


async def skipped(
    command: str, named: str, state: State, workspace: Workspace, sandbox: Sandbox
) -> str | None:
    """An objection if `named` stands only in a branch that `command` does not take."""
    workspace.restore(state)
    reached = await sandbox.shell(_TRACED + command, timeout=SECONDS)
    await sandbox.sweep()
    return None if shell.runs(reached.output, named) else "it never comes to the named command"


def _departs(spoiled: str, first: str, second: str) -> bool:
    """Whether the spoiled run changed output on which the intact runs agreed."""
    if first == second:
        return spoiled != first
    words, one, other = (Counter(output.split()) for output in (spoiled, first, second))
    return bool((one & other) - words) or one.total() == other.total() != words.total()
