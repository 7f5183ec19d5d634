"""The private folder that keeps everything an invocation's attempts left."""

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Self

from turnproof.errors import Fault, UsageError
from turnproof.evidence import project
from turnproof.evidence.diffs import DIFF_FILE
from turnproof.evidence.names import file_name, new_invocation
from turnproof.evidence.workspace import copy_workspace
from turnproof.records import Record
from turnproof.redaction.collect import Secrets
from turnproof.redaction.mask import Mask
from turnproof.trace import Event
from turnproof.verdict import Planned, Verdict

PLAN_FILE = "plan.json"
TRACE_FILE = "trace.jsonl"
VERDICT_FILE = "verdict.json"
SECRETS_FILE = "secrets.json"
DIFF_CHARACTERS = 4 * 2**20


def evidence_root() -> Path:
    state = os.environ.get("XDG_STATE_HOME", "")
    if not state.startswith("/"):
        state = os.path.expanduser("~/.local/state")  # noqa: PTH111 (Path raises with no home)
    if state.startswith("~"):
        raise UsageError("This user has no home in which to keep evidence. Set HOME or XDG_STATE_HOME.")
    return Path(state, "turnproof")


class Evidence:
    """One invocation's folder."""

    def __init__(self, path: Path, mask: Mask) -> None:
        self.path = path
        self.mask = mask

    @classmethod
    def create(cls, keys: Iterable[str] = ()) -> Self:
        """`keys` are the provider keys, which no file may keep."""
        root = evidence_root()
        try:
            path = new_invocation(root, 0o700)
            (path / ".gitignore").write_text("*\n")
        except OSError as error:
            raise UsageError(
                f"Cannot keep evidence in {root}: {error.strerror}. Set XDG_STATE_HOME to a writable folder."
            ) from None
        return cls(path, Mask(keys))

    def attempt(self, index: int, planned: Planned, subfolder: str = "") -> AttemptEvidence:
        """Raises Fault when the folder cannot be made."""
        try:
            return AttemptEvidence(self.path / subfolder / file_name(index, planned), self.mask)
        except OSError as error:
            raise _unsaved(self.path, error) from None

    def describe_project(self) -> None:
        """Write project.json for the current folder, unless it exists. It can take seconds."""
        # The attempts report a full disk.
        with suppress(OSError), (self.path / project.PROJECT_FILE).open("xb") as file:
            file.write(self.mask(_json(project.describe(Path.cwd()))))


class AttemptEvidence:
    """A failed write does not disturb the attempt that is under way: `close` raises it, as a Fault."""

    def __init__(self, path: Path, mask: Mask) -> None:
        path.mkdir(0o700, parents=True)
        self.path = path
        self.mask = mask
        self._trace = (path / TRACE_FILE).open("ab")
        self._failure: OSError | None = None

    def append(self, event: Event) -> None:
        if self._trace.closed:
            return
        try:
            self._trace.write(self.mask(_json(event)))
            self._trace.flush()
        except OSError as error:
            self._failure = error

    def write(self, name: str, text: str) -> None:
        with self._saving():
            (self.path / name).write_bytes(self.mask(text.encode(errors="replace")))

    def keep_secrets(self, secrets: Secrets) -> None:
        """So that `turnproof show` can redact them too, even if the attempt is killed."""
        self.write(SECRETS_FILE, _json(secrets).decode())

    def keep_workspace(self, root: Path, paths: Iterable[str], diffs: Iterable[str]) -> None:
        """Both are given in order of importance, since only so much of each is kept."""
        with self._saving():
            kept = ""
            for diff in diffs:
                if len(kept := kept + diff) > DIFF_CHARACTERS:
                    kept += "[… the other files cut …]\n"
                    break
            if kept:
                self.write(DIFF_FILE, kept)
            if left_out := copy_workspace(root, paths, self.path / "workspace", self.mask):
                self.write("workspace-left-out.txt", "\n".join(left_out) + "\n")

    def close(self, verdict: Verdict) -> None:
        """Call it once nothing else writes under `path`."""
        with self._saving():
            self._trace.close()
        with self._saving():
            self.mask.apply_under(self.path, already_masked={self._trace.name})
        self.write(VERDICT_FILE, _json(verdict).decode())
        if self._failure:
            raise _unsaved(self.path, self._failure)

    @contextmanager
    def _saving(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self._failure = error


def temporary_prefix(invocation: Path) -> str:
    """The prefix of its temporary folder. It is short, because a socket's path is limited."""
    return f"turnproof-{invocation.name[-8:]}-"


def _json(record: Record) -> bytes:
    try:
        text = record.model_dump_json()
    except ValueError:  # pydantic refuses half a surrogate pair
        text = json.dumps(record.model_dump(), ensure_ascii=False)
    return f"{text}\n".encode(errors="replace")


def _unsaved(path: Path, error: OSError) -> Fault:
    return Fault(
        "harness",
        f"Cannot save the evidence in {path}: {error.strerror}. "
        "Free some space (`turnproof clean` removes old evidence), or set XDG_STATE_HOME to another folder.",
    )
