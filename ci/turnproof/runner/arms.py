"""Reads what an arm names, once for an invocation. A `--contract` is an arm with that one value."""

import subprocess
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any

from turnproof.checks.globs import inside_workspace
from turnproof.documents import MAX_BYTES, read_bytes, read_text, suggestion
from turnproof.errors import UsageError
from turnproof.scenario.templates import Verbatim
from turnproof.settings import AgentSettings, ArmSource, Readiness, Settings

BUILT_IN_CONTRACT = "built-in"
LARGEST_FILE = 8 * 2**20


@dataclass(frozen=True)
class LoadedArm:
    """A file that is None is removed. With no `name` it changes nothing."""

    name: str | None = None
    files: dict[str, bytes | None] = field(default_factory=dict)
    values: dict[str, Verbatim] = field(default_factory=dict)
    agent_keys: dict[str, Any] = field(default_factory=dict)
    is_contract: bool = False

    def takes_from(self, agent: AgentSettings) -> bool:
        """Whether it is meant to leave the agent without something, such as a tool that a check names."""
        removed = (path for path, content in self.files.items() if content is None)
        return any(not path.endswith(".md") for path in removed) or any(
            len(self.agent_keys[key]) < max(1, len(getattr(agent, key)))
            for key in self.agent_keys.keys() & {"extensions", "mcp_servers"}
        )

    def applied_to(self, agent: AgentSettings) -> AgentSettings:
        """Each key replaces the agent's, but variables are added to its own."""
        unready = {"ready": Readiness(timeout=agent.ready.timeout)} if self.takes_from(agent) else {}
        env = {"env": agent.env | self.agent_keys.get("env", {})}
        return agent.model_copy(update=unready | self.agent_keys | env)


def arms_for(names: Sequence[str], contracts: Sequence[str], settings: Settings) -> list[LoadedArm]:
    if names and contracts:
        raise UsageError(
            "--contract is a shorthand for arms. Give an arm `values = { contract = … }` instead."
        )
    arms = [load_arm(name, settings) for name in dict.fromkeys(names)]
    return arms or _of_contracts(list(dict.fromkeys(contracts))) or [LoadedArm()]


def load_arm(name: str, settings: Settings) -> LoadedArm:
    if name not in settings.arms:
        fix = suggestion(name, settings.arms) or f" Add [arms.{name}] to the settings."
        raise UsageError(f"There is no arm {name}.{fix}")
    arm = settings.arms[name]
    try:
        files = {
            _path(path): None if own is False else _content(own, path, LARGEST_FILE)
            for path, own in arm.files.items()
        }
        values = {key: _text(own, key) for key, own in arm.values.items()}
        for path in files:
            if above := next((str(one) for one in PurePosixPath(path).parents if files.get(str(one))), None):
                raise UsageError(f"{above} cannot be a file and hold {path} too.")
    except UsageError as error:
        raise UsageError(f"The arm {name}: {error}") from None
    return LoadedArm(name, files, values, arm.agent_keys)


def _of_contracts(files: Sequence[str]) -> list[LoadedArm]:
    stems = [Path(file).stem for file in files]
    arms = []
    for file, stem in zip(files, stems, strict=True):
        if file == BUILT_IN_CONTRACT:
            arms.append(LoadedArm())
        elif text := read_text(Path(file)).strip():
            name = stem if stems.count(stem) == 1 else file
            arms.append(LoadedArm(name, values={"contract": Verbatim(text)}, is_contract=True))
        else:
            raise UsageError(f"The contract {file} is empty.")
    return arms


def _path(written: str) -> str:
    try:
        return inside_workspace(written)
    except ValueError as error:
        raise UsageError(f"{written}: {error}.") from None


def _text(own: str | ArmSource, name: str) -> Verbatim:
    if isinstance(own, str):
        return Verbatim(own)
    if own.file is None:
        raise UsageError(f"the value {name} needs a `file` beside its `git`.")
    try:
        return Verbatim(_content(own, name, MAX_BYTES).decode("utf-8-sig").replace("\r\n", "\n").rstrip("\n"))
    except UnicodeDecodeError:
        raise UsageError(f"{own.file} is not UTF-8 text. Save it as UTF-8.") from None


def _content(own: str | ArmSource, path: str, limit: int) -> bytes:
    if isinstance(own, str):
        return own.encode()
    file = (own.file or Path(path)).absolute()
    content = read_bytes(file, limit) if own.git is None else _at_revision(file, own.git)
    if len(content) > limit:
        raise UsageError(f"{file} is over the limit of {limit // 1024} KiB at {own.git}.")
    return content


def _at_revision(file: Path, revision: str) -> bytes:
    """A checkout in CI often has a branch only as the remote's."""
    folder = next(parent for parent in file.parents if parent.is_dir())

    def git(*arguments: str, given: str = "") -> bytes:
        done = subprocess.run(["git", *arguments], cwd=folder, input=given.encode(), capture_output=True)
        return b"" if done.returncode else done.stdout

    prefix = git("rev-parse", "--show-prefix").decode().removesuffix("\n")
    for name in (revision, f"origin/{revision}"):
        if tree := git("rev-parse", "--verify", "--quiet", f"{name}^{{tree}}").decode().strip():
            wanted = f"{tree}:{prefix}{file.relative_to(folder)}\n"
            head, _, content = git("cat-file", "--batch", "--follow-symlinks", given=wanted).partition(b"\n")
            if head.split()[1:2] != [b"blob"]:
                raise UsageError(f"{revision} has no file {file}. For an arm without the file, give `false`.")
            return content.removesuffix(b"\n")
    raise UsageError(
        f"Git knows no revision {revision} in {folder}. In a workflow, check out with `fetch-depth: 0`."
    )
