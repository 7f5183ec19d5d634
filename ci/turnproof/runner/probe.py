"""The probe: validation that cannot fail is not validation.

The agent's command runs on the deliverable intact, then spoiled, then intact again. Whatever drifts by
itself, such as a clock, differs between the intact runs, and so is not taken for the command noticing.
"""

import os
import stat
import time
from collections import Counter

from turnproof.agents.sandbox import Finished, Sandbox
from turnproof.runner.workspace import State, Workspace

SECONDS = 120
# Whitespace stays, so that counting lines, words or bytes does not pass for a check of the content.
_SPOIL = bytes(
    byte if chr(byte) in " \t\r\n" else ord("y" if byte == ord("x") else "x") for byte in range(256)
)


async def probe(command: str, path: str, state: State, workspace: Workspace, sandbox: Sandbox) -> str | None:
    """Why the command is no validation of `path` in the workspace of that moment, or None when it is one."""
    workspace.restore(state)
    if (intact := workspace.content(path)) is None:
        return f"{path} was not a regular file, or was too large to probe"
    runs: list[Finished] = []
    for content in (intact, intact.translate(_SPOIL) if intact.strip() else b"x" * len(intact), intact):
        if runs:
            workspace.restore(state)
        file = workspace.root / path
        file.chmod(file.stat().st_mode | stat.S_IWUSR)
        file.write_bytes(content)
        # Caches such as Python's bytecode must take each version for a new one.
        written = time.time() + 2 * (len(runs) + 1)
        os.utime(file, (written, written))
        runs.append(await sandbox.shell(command, timeout=SECONDS))
        await sandbox.close()
        if content is intact and runs[-1].exit_code:
            return f"run again on the intact {path}, it exited {runs[-1].exit_code}"
    first, spoiled, second = runs
    if spoiled.exit_code or _departs(spoiled.output, first.output, second.output):
        return None
    return f"it gave the same result with {path} spoiled"


def _departs(spoiled: str, first: str, second: str) -> bool:
    """Whether the spoiled run changed output on which the intact runs agreed."""
    if first == second:
        return spoiled != first
    words, one, other = (Counter(output.split()) for output in (spoiled, first, second))
    return bool((one & other) - words) or one.total() == other.total() != words.total()
