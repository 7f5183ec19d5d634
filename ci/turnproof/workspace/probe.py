"""The probe, which finds out whether an agent's validation could have failed.

The agent's command runs on the deliverable intact, then spoiled, then intact again. Whatever drifts by
itself, such as a clock, differs between the intact runs, and so is not taken for the command noticing.
"""

import os
import re
import shlex
import stat
import time
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from turnproof.checks import shell
from turnproof.sandbox.protocol import Sandbox, ShellResult
from turnproof.workspace.snapshot import Snapshots, State

SECONDS = 120
# Two runs often take the same time by chance, which would make a third run's time look like a finding.
_DURATION = re.compile(r"(?<![\w.])(?:\d+m)?\d+(?:\.\d+)? ?(?:[mnµ]?s|seconds?)\b")
_END = "\n# reached\n"
# Makes bash print each simple command that it comes to, but for the idle ones, and pass over `_skipped`.
_TRACING = """exec 89>&1; shopt -s extdebug; _skipped=({skipped})
_skips() {{
  local one; [[ $BASH_COMMAND == true || $BASH_COMMAND == : ]] || printf '%s{end}' "$BASH_COMMAND" >&89
  for one in "${{_skipped[@]}}"; do [[ $BASH_COMMAND != "$one" ]] || return 0; done; false
}}
{redirection}; trap '! _skips' DEBUG
"""


def _spoil(byte: int) -> int:
    """Whitespace and the shape of UTF-8 stay, so that counting does not pass for a check of the content."""
    if byte >= 0x80:
        return byte if byte >= 0xC0 else byte ^ 1
    return byte if chr(byte) in " \t\r\n" else ord("y" if byte == ord("x") else "x")


_SPOIL = bytes(map(_spoil, range(256)))


@dataclass
class Probe:
    """Repeats commands on one file, in the workspace as it was at one step."""

    path: str
    state: State
    snapshots: Snapshots
    sandbox: Sandbox
    _runs: int = 0

    async def why_not_validation(self, command: str, named: str | None) -> str | None:
        """Why the command is no validation, or None when it is one. It must depend on the `named` command."""
        await self.snapshots.restore(self.state)
        if (intact := self.snapshots.content(self.path)) is None:
            return f"{self.path} was not a regular file, or was too large to probe"
        spoiled = intact.translate(_SPOIL) if intact.strip() else b"x" * len(intact)
        runs: list[ShellResult] = []
        for content in (intact, spoiled, intact):
            runs.append(await self._run(command, content))
            if content is intact and runs[-1].exit_code:
                return f"run again on the intact {self.path}, it exited {runs[-1].exit_code}"
        if not (runs[1].exit_code or _differs(runs[1], runs[0], runs[2])):
            return f"it gave the same result with {self.path} spoiled"
        return await self._bypass(command, named, intact, spoiled) if named and command != named else None

    async def _bypass(self, command: str, named: str, intact: bytes, spoiled: bytes) -> str | None:
        """The reason, if `named` is in a branch that is not taken or its result is thrown away."""
        reached = (await self._run(_traced(command, redirection="exec &>/dev/null"), intact)).output
        if not shell.runs(reached, named):
            return "it never comes to the named command"
        own = {simple for simple in reached.split(_END) if shell.runs(simple, named)}
        for content in (spoiled, intact):
            without = await self._run(_traced(command, own), content)
            first = await self._run(_traced(command), content)
            cut_short = not any(simple + _END in first.output for simple in own)  # by an earlier check
            if cut_short or without.exit_code != first.exit_code:
                return None
            if _differs(without, first, await self._run(_traced(command), content)):
                return None
        return "it throws the named command's result away"

    async def _run(self, command: str, content: bytes) -> ShellResult:
        if self._runs:
            await self.snapshots.restore(self.state)
        self._runs += 1
        file = self.snapshots.root / self.path
        file.chmod(file.stat().st_mode | stat.S_IWUSR)
        with file.open("r+b") as opened:  # Truncating would make ext4 flush the file to the disk.
            opened.write(content)
        # Caches such as Python's bytecode must take each version for a new one.
        written = time.time() + 2 * self._runs
        os.utime(file, (written, written))
        done = await self.sandbox.shell(command, timeout=SECONDS)
        await self.sandbox.end_processes()
        return done


def _traced(command: str, skipped: Iterable[str] = (), redirection: str = ":") -> str:
    return _TRACING.format(end=_END, skipped=shlex.join(skipped), redirection=redirection) + command


def _differs(*runs: ShellResult) -> bool:
    """Whether the first of three runs changed output on which the other two agreed."""
    odd, first, second = (_DURATION.sub("(time)", run.output) for run in runs)
    if first == second:
        return odd != first
    words, one, other = (Counter(output.split()) for output in (odd, first, second))
    return bool((one & other) - words) or one.total() == other.total() != words.total()
