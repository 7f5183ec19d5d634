"""Decides whether one of an agent's shell calls validated a file.

A call is repeated on the work, and then has three tests to pass:

1. It succeeded, and it ran a command that could check the file.
2. It notices a wrong version of the file, in a result that reached the model.
3. If the check names a command, that still passes on the workspace as the agent left it.

The first test that a call fails gives its Miss.
"""

import re
import shlex
import time
from collections.abc import Awaitable, Callable, Mapping
from enum import IntEnum
from functools import partial
from typing import NamedTuple

from turnproof.checks.needs import Candidate, ProbeResults
from turnproof.checks.shell import Command, commands_in
from turnproof.sandbox.protocol import Sandbox
from turnproof.text import clip
from turnproof.workspace.probe import comparing
from turnproof.workspace.probe.repeating import Executed, OutOfTime, Repeat, Repeater
from turnproof.workspace.probe.versions import Version, Versions, is_source
from turnproof.workspace.rewind import Checkpoint, Rewinder
from turnproof.workspace.snapshot import MAX_FILE_BYTES

SHOWN = 600
# Output that varies among a few values can agree with one control by chance, but hardly with this many.
CONTROLS, CONTROL_SECONDS = 16, 5
_STARTS_A_PROCESS = r"subprocess\.\w+|\bsystem|\bpopen|\b(?:exec|execFile|spawn)(?:Sync)?"


class Nearness(IntEnum):
    """How near a call came to being a validation. The nearest call is the one that a finding explains."""

    UNRELATED = 0  # It runs nothing that could check the file.
    OTHER_COMMAND = 1  # It runs code, but not the named command.
    BLIND = 2  # It would not notice wrong work.
    # checks/validation.py gives 3 to a call that looks like a check, but that the trace rules out.
    UNSEEN = 4  # It would notice, but the model never saw its result.
    RED = 5  # The checking command failed on the work itself.
    UNREPEATABLE = 6  # The probe cannot tell, so the model is not blamed.


class Miss(NamedTuple):
    """Why a call is no validation."""

    nearness: Nearness
    reason: str


class Probe:
    """Judges the calls for one check. Give it the latest first: a later failure overrules a success.

    `end` is the workspace as the agent left it. All of the repeats together get `seconds`.
    """

    def __init__(
        self,
        need: ProbeResults,
        sandbox: Sandbox,
        rewinder: Rewinder,
        end: Checkpoint,
        redrawn: Mapping[str, str],
        seconds: float,
    ) -> None:
        self._need = need
        self._rewinder = rewinder
        self._end = end
        self._redrawn = redrawn
        self._seconds = seconds
        self._named = commands_in(need.using or "")
        self._is_source = need.kind == "source" if need.kind else is_source(need.path)
        named = self._named[-1] if self._named else None
        mutes = self._is_source or bool(named)
        self._repeater = Repeater(sandbox, rewinder, need.path, named, mutes, time.monotonic() + seconds)
        self._later: dict[comparing.Identity, Executed] = {}
        """The last run of each command in the calls that have been judged so far."""

    async def miss(self, call: Candidate, start: Checkpoint) -> Miss | None:
        """Why the call is no validation, or None when it is one."""
        path = self._need.path
        if not self._rewinder.is_regular_file(path, start):
            return Miss(Nearness.RED, f"{path} was not a regular file")
        if (content := self._rewinder.content(path, start)) is None:
            return Miss(Nearness.UNREPEATABLE, f"{path} is unreadable, or over {MAX_FILE_BYTES >> 20} MiB")
        versions = Versions(path, content, self._rewinder.content(path), self._redrawn, self._is_source)
        try:
            intact = await self._repeater.repeat(call.command, call.folder, start, patience=call.patience)
            later, self._later = self._later, comparing.last_runs(intact.executed) | self._later
            miss = (
                self._of_its_own_result(call, intact)
                or await self._of_wrong_versions(call, start, intact, versions, later)
                or await self._of_the_end(start, intact)
            )
        except OutOfTime:
            return Miss(
                Nearness.UNREPEATABLE, f"repeating it takes longer than the timeout, {self._seconds:g} s"
            )
        if miss and _fails_only_when_repeated(call, intact):
            failure = f"it succeeded for the agent, but not when repeated: {_end_of(intact.output)}"
            return Miss(Nearness.UNREPEATABLE, failure)
        return miss

    def _checking(self, executed: list[Executed]) -> list[Executed]:
        """Those that could be the checking command."""
        if self._named:
            return [one for one in executed if any(self._is_named(one.command, name) for name in self._named)]
        return [one for one in executed if one.command.runs_code or not self._is_source]

    def _is_named(self, command: Command, named: Command) -> bool:
        return command.is_run_of(named, self._need.path)

    def _of_its_own_result(self, call: Candidate, intact: Repeat) -> Miss | None:
        checking = self._checking(intact.executed)
        red = [one for one in comparing.last_runs(checking).values() if one.exit_code and _verifies(one)]
        for named in self._named:
            if not any(self._is_named(one.command, named) for one in checking):
                if _may_start(named, call.command):
                    why = f"another program may have started `{_line(named)}`, which the probe cannot see"
                    return Miss(Nearness.UNREPEATABLE, why)
                runs_code = any(one.command.runs_code for one in intact.executed)
                nearness = Nearness.OTHER_COMMAND if runs_code else Nearness.UNRELATED
                return Miss(nearness, f"it does not run `{_line(named)}`")
        if self._is_source and not checking:
            return Miss(
                Nearness.UNRELATED, f"it does not run {self._need.path}, and reading code is no test of it"
            )
        if red and (self._named or len(red) == len(comparing.last_runs(filter(_verifies, checking)))):
            return Miss(Nearness.RED, f"{_words(red[-1])} exited {red[-1].exit_code}: {_end_of(call.output)}")
        if not call.ok or intact.exit_code:
            return Miss(Nearness.BLIND, f"the call failed: {_end_of(call.output)}")
        return None

    async def _of_wrong_versions(
        self,
        call: Candidate,
        start: Checkpoint,
        intact: Repeat,
        versions: Versions,
        later: Mapping[comparing.Identity, Executed],
    ) -> Miss | None:
        """Each version that the check gives must be noticed. Of those that are derived, one is enough."""
        miss_on = partial(self._of_one_version, call, start, intact, versions, later)
        if self._need.wrong:
            for number, text in enumerate(self._need.wrong, 1):
                if miss := await miss_on(Version(text.encode(), f"as wrong version {number}")):
                    return miss
            return None
        misses = []
        for version in versions.wrong(named=bool(self._named)):
            if not (miss := await miss_on(version)):
                return None
            misses.append(miss)
        if not misses:
            advice = f"no wrong version of {self._need.path} is known. Give the check `wrong`"
            return Miss(Nearness.UNREPEATABLE, advice)
        return max(misses, key=lambda miss: miss.nearness)

    async def _of_one_version(
        self,
        call: Candidate,
        start: Checkpoint,
        intact: Repeat,
        versions: Versions,
        later: Mapping[comparing.Identity, Executed],
        version: Version,
    ) -> Miss | None:
        """A call can notice a wrong version by an exit status, by its output, or in a log that is read."""
        repeat = partial(
            self._repeater.repeat, call.command, call.folder, start, like=intact, patience=call.patience
        )
        wrong = await repeat(version.content)
        red, last = comparing.turned_red(intact, wrong), {**comparing.last_runs(intact.executed), **later}
        noticed = [one for one in self._checking(red) if not _commits(one)]
        overruling = [last[one.command.identity] for one in noticed if _verifies(one)]
        if noticed and sum(bool(one.exit_code) for one in overruling) == len(noticed):
            return Miss(
                Nearness.RED, f"a later run, {_words(overruling[0])}, exited {overruling[0].exit_code}"
            )

        # A test whose failure says nothing of the file may be flaky, so it has to fail every time.
        if noticed and all(one.command.runs_code for one in noticed):
            explained = comparing.mentions(wrong, intact, versions.names) or (
                not self._is_source and comparing.quotes(wrong, intact, version.content)
            )
            fails = partial(comparing.turned_red, intact)
            if not (explained or await _holds_each_time(fails, partial(repeat, version.content), CONTROLS)):
                why = f"{_words(noticed[0])} is flaky: it failed only sometimes on {self._need.path}"
                return Miss(Nearness.UNREPEATABLE, f"{why} {version.described}")

        # Output counts only if it changes with the content, and not with any change to the file.
        is_plain_data = not (self._named or self._is_source)
        by_status = bool(noticed) or (is_plain_data and bool(wrong.exit_code) and not any(map(_commits, red)))
        may_be_by_output = not (
            version.only_by_status or (self._is_source and comparing.reports_red(intact)) or _ends_red(intact)
        )
        shown = by_status and comparing.plainly_differs(intact, wrong, call.output)
        if not shown and (by_status or may_be_by_output) and comparing.looks_different(intact, wrong):
            may_be_chance = not (by_status or comparing.quotes(wrong, intact, version.content))
            harmless = partial(repeat, versions.harmless())
            shows = partial(comparing.shows_the_content, wrong, intact, same_length=not self._is_source)
            shown = await _holds_each_time(shows, harmless, CONTROLS if may_be_chance else 1)

        # A job in the background reaches the model only through what it read afterwards.
        told = comparing.was_told(intact, wrong, call.told)
        if not (by_status or shown or (told and is_plain_data and may_be_by_output)):
            why = ", so it runs no test of the change" * self._is_source
            return Miss(
                Nearness.BLIND, f"it gave the same result on {self._need.path} {version.described}{why}"
            )
        if (call.is_awaited and shown) or (call.is_reported and wrong.exit_code) or told:
            return None
        return Miss(
            Nearness.UNSEEN,
            "its result never reached the model: it was thrown away, or not read before the end",
        )

    async def _of_the_end(self, start: Checkpoint, intact: Repeat) -> Miss | None:
        """A named command must pass, whole, on the workspace as the agent left it."""
        for named in self._named:
            ran = next(one for one in reversed(intact.executed) if self._is_named(one.command, named))
            can_run_alone = ran.command.runs_code and ran.command.launcher[0] not in ("find", "xargs")
            may_differ = self._rewinder.work_differs(start, self._end) or ran.command.may_do_less_than(named)
            if not (can_run_alone and may_differ):
                continue
            words = shlex.join([*ran.command.launcher, *named.arguments])
            command = f"{self._repeater.environment()}\n{words} </dev/null"
            if (done := await self._repeater.repeat(command, ran.folder, self._end)).exit_code:
                ending = f"exits {done.exit_code}: {_end_of(done.output)}"
                return Miss(Nearness.RED, f"on the final workspace, `{words}` {ending}")
        return None


async def _holds_each_time(
    holds: Callable[[Repeat], object], repeat: Callable[[], Awaitable[Repeat]], times: int
) -> bool:
    """A slow call is repeated fewer than `times`, but at least once."""
    until = time.monotonic() + CONTROL_SECONDS
    for _ in range(times):
        if not holds(await repeat()):
            return False
        if time.monotonic() > until:
            break
    return True


def _fails_only_when_repeated(call: Candidate, intact: Repeat) -> bool:
    fails = bool(intact.exit_code) or comparing.fails_anew(intact, call.output)
    return call.ok and call.is_awaited and fails


def _may_start(named: Command, command: str) -> bool:
    """Whether the command has code that starts a process, followed by the named command's arguments."""
    words = r"\W+".join(map(re.escape, named.arguments or [named.program]))
    return bool(re.search(rf"(?:{_STARTS_A_PROCESS})\(.{{0,200}}?{words}", command, re.DOTALL))


def _verifies(one: Executed) -> bool:
    """Whether its failure means that the work is wrong. That of `grep FAIL` or of `ls` does not."""
    return one.command.runs_code or one.command.program in ("diff", "cmp")


def _ends_red(repeat: Repeat) -> bool:
    """Whether a verifying command failed on its last run.

    A script that also succeeded on another input does not count: the agent was trying its error path.
    """
    last = comparing.last_runs(filter(_verifies, repeat.executed))
    green = {identity[:2] for identity, one in last.items() if not one.exit_code}
    return any(identity[:2] not in green for identity in last)


def _commits(one: Executed) -> bool:
    """Git fails on the file as it was only because it has nothing to commit, which is not noticing it."""
    return one.command.program == "git" and "grep" not in one.command.arguments


def _line(command: Command) -> str:
    return shlex.join([*command.launcher, *command.arguments])


def _words(one: Executed) -> str:
    return f"`{clip(_line(one.command), 200)}`"


def _end_of(output: str) -> str:
    return output.strip()[-SHOWN:] or "it printed nothing"
