"""Lend one subscription login to an agent, and give its refreshed tokens back to the user.

A refresh token may be good for one use. So a login that is about to expire is lent to one agent at a time,
marked as expired; the others wait until that agent's refresh has been written back.
"""

import asyncio
import fcntl
import json
import math
import os
import stat
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from turnproof.agents.process.config import ConfigFolder
from turnproof.disk import write_atomically
from turnproof.errors import Fault, UsageError
from turnproof.models.names import ModelName
from turnproof.records import MALFORMED, load_json
from turnproof.settings import AgentSettings, Vendor

LoginEntry = dict[str, Any]

EXPIRING = 20 * 60
STALE_LOCK = 30
POLL = 0.05
SECRET_FIELDS = ("access", "refresh", "token", "key")


@dataclass(frozen=True)
class LoginFile:
    """Where an agent keeps its logins. `fields` name the access token, the refresh token and the expiry."""

    variable: str
    folder: str
    name: str
    fields: tuple[str, str, str]
    keys: dict[str, str] | None = None
    """The entry of each provider, unless entries go by the provider's name."""

    @property
    def path(self) -> Path:
        return Path(os.path.expanduser(os.environ.get(self.variable) or self.folder), self.name).resolve()  # noqa: PTH111

    def expiry(self, entry: LoginEntry) -> float:
        """In milliseconds. Zero for what is not a whole pair of tokens."""
        match [entry.get(field) for field in self.fields]:
            case [str(access), str(refresh), int(expiry) | float(expiry)] if expiry < math.inf:
                return expiry if access.strip() and refresh.strip() else 0
        return 0


LOGIN_FILES = {
    "pi": LoginFile("PI_CODING_AGENT_DIR", "~/.pi/agent", "auth.json", ("access", "refresh", "expires")),
    "claude": LoginFile(
        "CLAUDE_CONFIG_DIR",
        "~/.claude",
        ".credentials.json",
        ("accessToken", "refreshToken", "expiresAt"),
        {"anthropic": "claudeAiOauth"},
    ),
}
_seen: set[str] = set()


def model_name(model: str) -> tuple[str, str, str | None]:
    """The provider, the model and the thinking level. The agent, not turnproof, knows the providers."""
    name = ModelName.parse(model, {model.partition("/")[0]: Vendor()})
    return name.vendor, name.name, name.thinking


def secrets(agent: AgentSettings, model: str) -> tuple[str, ...]:
    """The login's tokens, with all that this process has seen. Ask before an attempt, and again after it."""
    if agent.driver not in LOGIN_FILES:
        raise UsageError(f"--use-login works with {' and '.join(LOGIN_FILES)}, not with {agent.driver}.")
    login_file, key = _place(agent, model)
    _entry(_read(login_file.path), key)
    return tuple(sorted(_seen))


class LoginCopy:
    def __init__(self, agent: AgentSettings, model: str, folder: ConfigFolder) -> None:
        self._agent, self._folder = agent, folder
        self._login_file, self._key = _place(agent, model)
        self._path = self._login_file.path
        self._lent = 0.0
        """The expiry of the newest tokens that both sides have."""
        self._turn: int | None = None
        self._syncing = threading.Lock()
        self._watcher: asyncio.Task[None] | None = None

    async def open(self) -> None:
        # A host that was killed may have left a refresh behind.
        await asyncio.to_thread(self._sync)
        deadline = time.monotonic() + self._agent.ready.timeout
        while self._expiring(self._users()) and not self._take_turn():
            if time.monotonic() > deadline:
                raise Fault("auth", f"Another attempt is still refreshing the login in {self._path}.")
            await asyncio.sleep(POLL)
        entry = self._users()
        self._lent = self._login_file.expiry(entry)
        if self._expiring(entry):
            entry[self._login_file.fields[2]] = 1
        else:
            self._end_turn()
        self._folder.write(self._login_file.name, {self._key: entry})
        self._watcher = asyncio.create_task(self._watch())

    async def close(self) -> None:
        """Call it once the agent is dead. The thread finishes its work even if this is cancelled."""
        if self._watcher:
            self._watcher.cancel()
        await asyncio.shield(asyncio.get_running_loop().run_in_executor(None, self._sync, True))

    async def _watch(self) -> None:
        while True:
            await asyncio.sleep(POLL)
            # `close` tries again, and reports what still fails.
            with suppress(Fault):
                await asyncio.to_thread(self._sync)

    def _sync(self, last: bool = False) -> None:
        """Whichever side has the newer tokens gives them to the other."""
        login_file = self._login_file
        with self._syncing:
            try:
                agents = _entry(self._folder.read(login_file.name), self._key)
                users = _entry(_read(self._path), self._key)
                if login_file.expiry(agents) > max(self._lent, login_file.expiry(users)):
                    self._give_back(agents)
                    self._lent = login_file.expiry(agents)
                    self._end_turn()
                elif agents and login_file.expiry(users) > self._lent > 0 and not last:
                    self._folder.write(login_file.name, {self._key: users})
                    self._lent = login_file.expiry(users)
                    self._end_turn()
                if last:
                    self._folder.remove(login_file.name)
            except OSError as error:
                kept = self._folder.path / login_file.name
                raise Fault("auth", f"The refreshed login in {kept} could not be saved: {error}") from None
            finally:
                if last:
                    self._end_turn()

    def _give_back(self, refreshed: LoginEntry) -> None:
        """Only the tokens are taken: an entry's other fields can name servers and commands."""
        with _locked(self._path):
            text = _read(self._path)
            users = _entry(text, self._key)
            older = 0 < self._login_file.expiry(users) < self._login_file.expiry(refreshed)
            if older and users.get("accountId") == refreshed.get("accountId"):
                users |= {field: refreshed[field] for field in self._login_file.fields}
                logins = json.dumps(load_json(text) | {self._key: users}, indent=2)
                mode = stat.S_IMODE(self._path.stat().st_mode)
                write_atomically(self._path, logins.encode(), mode=mode, durable=True)

    def _users(self) -> LoginEntry:
        if not (entry := _entry(_read(self._path), self._key)):
            raise Fault(
                "auth",
                f"{self._path} has no login for {self._key}. Start {self._agent.driver} and use /login.",
            )
        return entry

    def _expiring(self, entry: LoginEntry) -> bool:
        return 0 < self._login_file.expiry(entry) < (time.time() + EXPIRING) * 1000

    def _take_turn(self) -> bool:
        """The kernel drops this lock with the process, so a crash leaves nobody waiting."""
        if self._turn is None:
            self._turn = os.open(self._path.parent, os.O_RDONLY)
        with suppress(BlockingIOError):
            fcntl.flock(self._turn, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return True
        return False

    def _end_turn(self) -> None:
        if self._turn is not None:
            os.close(self._turn)
            self._turn = None


def _place(agent: AgentSettings, model: str) -> tuple[LoginFile, str]:
    login_file, provider = LOGIN_FILES[agent.driver], model_name(model)[0]
    return login_file, (login_file.keys or {}).get(provider, provider)


def _read(path: Path) -> str:
    with suppress(FileNotFoundError):
        return path.read_text(encoding="utf-8", errors="replace")
    return ""


def _entry(text: str, key: str) -> LoginEntry:
    """One provider's login, or nothing. Its tokens are remembered for redaction."""
    with suppress(*MALFORMED):
        entry: LoginEntry = load_json(text)[key]
        for field, value in entry.items():
            if value and isinstance(value, str) and field.lower().endswith(SECRET_FIELDS):
                _seen.add(value)
        return entry
    return {}


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    """The lock that pi 1.11 takes on this file, so the user's own pi is kept out too: a folder beside it."""
    lock = Path(f"{path}.lock")
    while True:
        try:
            lock.mkdir()
            break
        except FileExistsError:
            with suppress(FileNotFoundError):
                if abs(time.time() - lock.stat().st_mtime) > STALE_LOCK:
                    lock.rmdir()
            time.sleep(POLL)
    try:
        yield
    finally:
        lock.rmdir()
