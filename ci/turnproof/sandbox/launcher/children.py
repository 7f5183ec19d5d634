"""A supervisor's processes: reaping them, and ending those that have a tag.

Each process that it starts has a tag, which descendants inherit and `setsid` does not remove. The supervisor
inherits every orphan. It signals only its own unreaped children, so a reused pid is never hit. When it kills
one, it inherits that one's children.
"""

import os
import resource
import signal
from collections.abc import Callable, Iterable
from contextlib import suppress
from subprocess import Popen
from typing import NamedTuple

from turnproof.sandbox.launcher.messages import TAG, answer

_ORPHANS = "/proc/thread-self/children"
ADOPTS = os.access(_ORPHANS, os.R_OK)  # Elsewhere, as on macOS, there are only process groups to go by.


class _Started(NamedTuple):
    process: Popen[bytes]
    tag: int
    answers: int


class _Ending(NamedTuple):
    """A request to end the processes that have these tags, open until none is left."""

    tags: set[int]
    answers: int
    descendants: set[int]


class Children:
    """Use it from the main thread alone. It keeps a copy of each descriptor that it must answer on."""

    def __init__(self) -> None:
        self.endings: list[_Ending] = []
        self._started: dict[int, _Started] = {}
        self._groups: dict[int, int] = {}  # For each tag that has not been ended, its process group.

    def start(self, tag: int, answers: int, spawn: Callable[[], Popen[bytes]]) -> None:
        if ADOPTS:
            resource.setrlimit(TAG, (tag, resource.getrlimit(TAG)[1]))
        kept = os.dup(answers)
        try:
            process = spawn()
        except BaseException:
            os.close(kept)
            raise
        self._started[process.pid] = _Started(process, tag, kept)
        self._groups[tag] = process.pid
        answer(answers, f"started {process.pid}")

    def signal(self, tag: int, number: int) -> None:
        if self._groups.get(tag) in self._started:
            _send_signal(self._groups[tag], number)

    def end(self, tags: Iterable[int], answers: int | None = None) -> None:
        kept = os.open(os.devnull, os.O_WRONLY) if answers is None else os.dup(answers)
        self.endings.append(_Ending(set(tags), kept, set()))

    def advance(self) -> None:
        """Reap what has exited, and kill the next generation of what must end."""
        with suppress(ChildProcessError):
            while (exited := os.waitpid(-1, os.WNOHANG))[0]:
                if started := self._started.pop(exited[0], None):
                    self._report(started, os.waitstatus_to_exitcode(exited[1]))
        self.endings = [ending for ending in self.endings if not self._kill(ending)]

    def _report(self, started: _Started, code: int) -> None:
        started.process.returncode = code
        # Its orphans were adopted before it could be reaped, so they are all in the list.
        alone = ADOPTS and not any(self._has_tag(pid, {started.tag}) for pid in self._all())
        answer(started.answers, f"exited {code}" + "\nalone" * alone)
        os.close(started.answers)
        if alone or not (ADOPTS or _send_signal(-started.process.pid, 0)):
            self._groups.pop(started.tag, None)  # The group is empty, and its number may be reused.

    def _kill(self, ending: _Ending) -> bool:
        """True when nothing was left, and the request has been answered."""
        if not ADOPTS:
            for tag in ending.tags & self._groups.keys():
                _send_signal(-self._groups[tag], signal.SIGKILL)
        tagged = (pid for pid in self._all() if self._has_tag(pid, ending.tags))
        killed = {pid for pid in tagged if _send_signal(pid, signal.SIGKILL)}
        ending.descendants.update(killed - self._started.keys())
        if killed:
            return False
        for tag in ending.tags:
            self._groups.pop(tag, None)
        answer(ending.answers, f"ended {len(ending.descendants)}")
        os.close(ending.answers)
        return True

    def _all(self) -> set[int]:
        return {*self._started, *(_orphans() if ADOPTS else ())}

    def _has_tag(self, pid: int, tags: set[int]) -> bool:
        if pid in self._started:
            return self._started[pid].tag in tags
        try:
            tag = resource.prlimit(pid, TAG)[0]
        except PermissionError:
            return True
        # An orphan with a tag that nobody holds changed it, or outlived a supervisor nested in this one.
        return tag in tags or tag not in self._groups


def end_orphans() -> None:
    while killed := [pid for pid in _orphans() if _send_signal(pid, signal.SIGKILL)]:
        for pid in killed:
            os.waitpid(pid, 0)


def _orphans() -> list[int]:
    with open(_ORPHANS, "rb", buffering=0) as listing:
        return [int(pid) for pid in listing.readall().split()]


def _send_signal(pid: int, number: int) -> bool:
    try:
        os.kill(pid, number)
    except ProcessLookupError, PermissionError:
        return False
    return True
