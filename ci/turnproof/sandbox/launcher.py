"""A small program that starts every process of every sandbox, and ends them.

Forking it costs a fraction of forking turnproof, and as a subreaper it inherits every orphan. Each process
that it starts has a tag, which descendants inherit and `setsid` does not remove. It signals only its own
unreaped children, so a reused pid is never hit. When it kills one, it inherits that one's children.

A request is a length, with descriptors attached, and a marshalled tuple. Answers go to the first one.

    ("spawn", tag, program, argv, env, cwd)   answers, stdin, stdout, stderr[, ruleset]
                                              -> "started PID" or "failed REASON", then "exited CODE",
                                                 with "alone" if it left no descendant
    ("end", tags)                             answers -> "ended STRAYS"
    ("signal", tag, number)

When the socket closes, it ends everything. It runs without site-packages, and imports as little as it can.
"""

import _socket
import ctypes
import marshal
import os
import resource
import select
import signal
import sys

TAG = 10  # RLIMIT_LOCKS, which Linux inherits, reports and does not enforce
LENGTH_BYTES = 4

_PR_SET_SECCOMP, _FILTER_MODE = 22, 2
_PR_SET_CHILD_SUBREAPER = 36
_PR_SET_NO_NEW_PRIVS = 38
_LANDLOCK_RESTRICT_SELF = 446
_CAPABILITY_HEADER = (0x20080522).to_bytes(4, sys.byteorder) + bytes(4)
_NO_CAPABILITIES = bytes(24)
_CHILDREN = f"/proc/self/task/{os.getpid()}/children"
ADOPTS = os.access(_CHILDREN, os.R_OK)  # Elsewhere, as on macOS, there are only process groups to go by.


def answer(fd: int, text: str) -> None:
    try:  # noqa: SIM105 (contextlib is a slow import)
        os.write(fd, f"{text}\n".encode())
    except BrokenPipeError:
        pass


def send_signal(pid: int, number: int) -> bool:
    try:
        os.kill(pid, number)
    except (ProcessLookupError, PermissionError):
        return False
    return True


class Filter(ctypes.Structure):
    _fields_ = (("instructions", ctypes.c_ushort), ("program", ctypes.c_char_p))


class EndRequest:
    """A request to end the processes that have these tags, open until none is left."""

    def __init__(self, tags: list[int], answers: int) -> None:
        self.tags = set(tags)
        self.answers = answers
        self.strays: set[int] = set()


class Launcher:
    def __init__(self, control: int, seccomp: bytes) -> None:
        self.filter = ctypes.byref(Filter(len(seccomp) // 8, seccomp)) if seccomp else None
        self.control = _socket.socket(fileno=control)
        self.libc = ctypes.CDLL(None, use_errno=True)
        if ADOPTS and self.libc.prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0):
            raise OSError(ctypes.get_errno(), "The launcher cannot adopt orphans")
        for name in ("capset", "syscall", "signal"):
            hasattr(self.libc, name)  # Looked up once here, or else in every child.
        self.spawned: dict[int, tuple[int, int]] = {}  # pid: tag, answers
        self.groups: dict[int, int] = {}  # tag: process group, for each tag that has not been ended
        self.endings: list[EndRequest] = []

    def serve(self) -> None:
        woken, wake = os.pipe()
        os.set_blocking(wake, False)
        os.set_inheritable(self.control.fileno(), False)
        signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        sources = [woken, self.control.fileno()]
        while len(sources) > 1 or self.endings:
            # A traced process dies without a SIGCHLD, so an open ending also looks again by itself.
            ready = select.select(sources, [], [], 0.05 if self.endings else None)[0]
            if woken in ready:
                os.read(woken, 4096)
                self.reap()
            if self.control.fileno() in ready and not self.handle_request():
                sources.pop()
                self.endings.append(EndRequest(list(self.groups), os.open(os.devnull, os.O_WRONLY)))
            self.endings = [ending for ending in self.endings if not self.advance(ending)]

    def handle_request(self) -> bool:
        """Carry out one request. False when turnproof has gone."""
        header, attached, flags, _ = self.control.recvmsg(LENGTH_BYTES, 256, _socket.MSG_WAITALL)
        length = int.from_bytes(header)
        body = self.control.recv(length, _socket.MSG_WAITALL) if length else b""
        while 0 < len(body) < length and (more := self.control.recv(length - len(body))):
            body += more
        if not header or len(body) < length:
            return False
        fds = [fd for _, _, data in attached for fd in memoryview(data).cast("i")]
        if flags & _socket.MSG_CTRUNC:  # Out of descriptors. The one that was lost may be the ruleset.
            for fd in fds:
                os.close(fd)
            return True
        for fd in fds:
            os.set_inheritable(fd, False)
        match marshal.loads(body):
            case ("spawn", tag, program, argv, env, cwd):
                self.spawn(tag, program, argv, env, cwd, fds)
            case ("end", tags):
                self.endings.append(EndRequest(tags, fds[0]))
            case ("signal", tag, number) if self.groups.get(tag) in self.spawned:
                send_signal(self.groups[tag], number)
        return True

    def spawn(
        self, tag: int, program: str, argv: list[str], env: dict[str, str], cwd: str, fds: list[int]
    ) -> None:
        answers = fds[0]
        try:
            pid = os.fork()
        except OSError as error:
            answer(answers, f"failed {error}")
            os.close(answers)
        else:
            if pid == 0:
                try:
                    self.execute(tag, program, argv, env, cwd, fds)
                finally:
                    os._exit(126)
            self.spawned[pid] = tag, answers
            self.groups[tag] = pid
        for fd in fds[1:]:
            os.close(fd)

    def execute(
        self, tag: int, program: str, argv: list[str], env: dict[str, str], cwd: str, fds: list[int]
    ) -> None:
        """In the child: confine this process, then run the program."""
        try:
            os.setsid()
            if ADOPTS:
                resource.setrlimit(TAG, (tag, tag))
            # With its capabilities, root could read turnproof's environment through /proc despite Landlock.
            if len(fds) > 4 and (
                self.libc.capset(_CAPABILITY_HEADER, _NO_CAPABILITIES)
                or self.libc.prctl(_PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
                or self.libc.syscall(_LANDLOCK_RESTRICT_SELF, fds[4], 0)
                or (self.filter and self.libc.prctl(_PR_SET_SECCOMP, _FILTER_MODE, self.filter))
            ):
                raise OSError(os.strerror(ctypes.get_errno()))
            for stream in range(3):
                os.dup2(fds[stream + 1], stream)
        except (OSError, ValueError) as error:
            answer(fds[0], f"failed {error}")
            return
        answer(fds[0], f"started {os.getpid()}")
        try:
            for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
                self.libc.signal(ignored_by_python, None)
            os.chdir(cwd)
            os.execve(program, argv, env)
        except (OSError, ValueError) as error:
            answer(2, f"cannot run {program}: {error}")

    def reap(self) -> None:
        while True:
            try:
                pid, status = os.waitpid(-1, os.WNOHANG)
            except ChildProcessError:
                return
            if pid == 0:
                return
            if pid in self.spawned:
                tag, answers = self.spawned.pop(pid)
                # Its orphans were adopted before it could be reaped, so they are all in the list.
                alone = ADOPTS and not any(self.owns({tag}, child) for child in self.children())
                answer(answers, f"exited {os.waitstatus_to_exitcode(status)}" + "\nalone" * alone)
                os.close(answers)
                if alone or not (ADOPTS or send_signal(-pid, 0)):
                    self.groups.pop(tag, None)  # The group is empty, and its number may be reused.

    def advance(self, ending: EndRequest) -> bool:
        """Kill one generation. True when there was none, and the request has been answered."""
        if not ADOPTS:
            for tag in ending.tags & self.groups.keys():
                send_signal(-self.groups[tag], signal.SIGKILL)
        killed = {
            pid for pid in self.children() if self.owns(ending.tags, pid) and send_signal(pid, signal.SIGKILL)
        }
        ending.strays |= killed - self.spawned.keys()
        if killed:
            return False
        for tag in ending.tags:
            self.groups.pop(tag, None)
        answer(ending.answers, f"ended {len(ending.strays)}")
        os.close(ending.answers)
        return True

    def children(self) -> list[int]:
        if not ADOPTS:
            return list(self.spawned)
        with open(_CHILDREN, "rb", buffering=0) as listing:  # noqa: PTH123 (pathlib is a slow import)
            return [int(pid) for pid in listing.readall().split()]

    def owns(self, tags: set[int], pid: int) -> bool:
        if pid in self.spawned:
            return self.spawned[pid][0] in tags
        try:
            tag = resource.prlimit(pid, TAG)[1]
        except PermissionError:
            return True
        # An orphan with a tag that nobody holds changed it, or outlived a launcher nested in this one.
        return tag in tags or tag not in self.groups


if __name__ == "__main__":
    Launcher(int(sys.argv[1]), bytes.fromhex(sys.argv[2])).serve()
    os._exit(0)
