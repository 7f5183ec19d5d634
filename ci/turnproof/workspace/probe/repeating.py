"""Repeats a shell call on one version of a file, and learns what it executed."""

import asyncio
import os
import re
import shlex
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple

from turnproof.checks.shell import LINTERS, TEXT_TOOLS, Command
from turnproof.disk import parent_of, read_untrusted
from turnproof.sandbox.protocol import Sandbox
from turnproof.workspace.copying import remove, write
from turnproof.workspace.rewind import Checkpoint, Rewinder

FOLDER = ".turnproof-probe"
MOST_LOGGED = 2**22
POLL, GRACE = 0.02, 0.2
_STARTS_A_JOB = re.compile(r"(?<![&>|<])&(?![&>])")
# Git's index and last commit get the version too. The date makes a commit's hash differ on every run.
_INTO_GIT = """
had=$(git hash-object --stdin <"$_TP_FOLDER/intact") now=$(git hash-object -w -- {path})
put() {{ git update-index --cacheinfo "$(git ls-files -s -- {path} | cut -c-6),$now,"{path}; }}
[ "$(git rev-parse :{path})" != "$had" ] || put
if [ "$(git rev-parse HEAD:{path})" = "$had" ]; then
  export GIT_INDEX_FILE=$_TP_FOLDER/index
  git read-tree HEAD && put && git commit -q --amend --no-edit --no-verify --allow-empty
fi
"""


class OutOfTime(Exception):
    """The attempt's timeout leaves no time for the repeat."""


class Executed(NamedTuple):
    """One program that a call ran, as watch.bash logged it."""

    command: Command
    exit_code: int
    folder: str


@dataclass(frozen=True)
class Repeat:
    """What one repeat of a call did. `written` is the text that it left in files, such as a log."""

    exit_code: int
    output: str
    executed: list[Executed]
    written: str
    seconds: float


@dataclass
class Repeater:
    """Repeats calls on versions of the file at `path`, until the monotonic clock reaches `until`.

    With `mutes`, a command that merely prints the file is silenced, unless it is the `named` command.
    """

    sandbox: Sandbox
    rewinder: Rewinder
    path: str
    named: Command | None
    mutes: bool
    until: float
    _runs: int = 0

    async def repeat(
        self,
        command: str,
        folder: str,
        checkpoint: Checkpoint,
        version: bytes | None = None,
        *,
        like: Repeat | None = None,
        patience: float = 0,
    ) -> Repeat:
        """`like` is the repeat on the work itself. A job that the call starts is given `patience` seconds."""
        await self.rewinder.restore(checkpoint)
        self._runs += 1
        began, intact = time.monotonic(), self.rewinder.content(self.path, checkpoint) or b""
        self._put(intact if version is None else version)
        start = self._start(like)
        if self.rewinder.git_has_changed(checkpoint):
            write(self.sandbox.policy.home, f"{FOLDER}/intact", intact, 0o600)
            start += f"({_INTO_GIT.format(path=shlex.quote(self.path))}) &>/dev/null\n"
        start += f'cd {shlex.quote(folder)} || exit; exec 97>&1; . "$BASH_ENV"\n'
        left = self.until - began
        # A wrong version may loop for ever.
        seconds = min(left, 10 * like.seconds + 5) if like else left
        done = await self.sandbox.shell(start + command, timeout=max(seconds, 0.01))
        if _STARTS_A_JOB.search(command) and patience:
            await self._wait_for_a_job(min(time.monotonic() + patience, self.until))
        await self.sandbox.end_processes()
        if done.timed_out and seconds == left:
            raise OutOfTime
        executed = self._executed()
        if done.timed_out and like:
            executed += [one._replace(exit_code=done.exit_code) for one in like.executed[len(executed) :]]
        written = await self.rewinder.written_since(checkpoint, besides=self.path) if patience else ""
        return Repeat(done.exit_code, done.output, executed, written, time.monotonic() - began)

    def environment(self) -> str:
        """Commands that set the variables which the named program last had."""
        lines = self._read("environment").decode(errors="replace")
        return re.sub(r"^declare -x (_TP_\w+|GIT_COMMITTER_DATE)=.*$", "", lines, flags=re.MULTILINE)

    def _put(self, version: bytes) -> None:
        workspace = self.sandbox.policy.workspace
        with parent_of(workspace, self.path) as (folder, name):
            mode = os.stat(name, dir_fd=folder, follow_symlinks=False).st_mode
        # A build must take each version for a new one.
        write(workspace, self.path, version, mode, time.time_ns() + 2 * self._runs * 10**9)

    def _start(self, like: Repeat | None) -> str:
        policy = self.sandbox.policy
        if self._runs == 1:
            write(policy.home, f"{FOLDER}/watch.bash", _watch(), 0o600)
        remove(policy.home, f"{FOLDER}/log")
        # Another program's objection to a wrong version would keep the checking command from running.
        passed = {one.command.program for one in like.executed if not one.exit_code} if like else set()
        variables = {
            "_TP_FOLDER": (folder := policy.inside(policy.home) / FOLDER),
            "_TP_FILE": Path(self.path).name,
            "_TP_NAMED": self._pattern_of(self.named) if self.named else "",
            "_TP_MUTED": f" {' '.join(TEXT_TOOLS)} " * self.mutes,
            "_TP_EXCUSED": f" {' '.join((LINTERS | TEXT_TOOLS if self.named else LINTERS) & passed)} ",
            "BASH_ENV": folder / "watch.bash",
            "npm_config_script_shell": "bash",
            "MAKEFLAGS": "SHELL=bash",
            "PYTHONDONTWRITEBYTECODE": 1,
            "GIT_COMMITTER_DATE": f"{int(time.time()) + 100 * self._runs} +0000",
        }
        return f"export {shlex.join(f'{name}={value}' for name, value in variables.items())}\n"

    def _pattern_of(self, named: Command) -> str:
        """A bash pattern for the words of any run of it."""
        words = [
            named.program,
            *(word for word in named.arguments if Path(word).name != Path(self.path).name),
        ]
        return "*".join(["", *(re.sub(r"\W", r"\\\g<0>", word) for word in words), ""])

    async def _wait_for_a_job(self, until: float) -> None:
        await asyncio.sleep(GRACE)
        while time.monotonic() < until and not any(one.command.runs_code for one in self._executed()):
            await asyncio.sleep(POLL)
        await asyncio.sleep(POLL)

    def _executed(self) -> list[Executed]:
        return list(_records(self._read("log").decode(errors="replace").split("\0")))

    def _read(self, name: str) -> bytes:
        with suppress(OSError), parent_of(self.sandbox.policy.home, f"{FOLDER}/{name}") as (folder, _):
            return read_untrusted(name, MOST_LOGGED, folder)
        return b""


def _records(fields: list[str]) -> Iterator[Executed]:
    at = 0
    with suppress(ValueError, IndexError):  # The end of the log, or a record that a kill cut short.
        while True:
            code, folder, count = fields[at : at + 3]
            words, at = fields[at + 3 : at + 3 + int(count)], at + 3 + max(0, int(count))
            yield Executed(Command.of(words), int(code), folder)


@cache
def _watch() -> bytes:
    return Path(__file__).with_name("watch.bash").read_bytes()
