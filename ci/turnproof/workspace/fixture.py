"""Puts a scenario's fixture into a workspace: a folder, or the files of a Git revision."""

import os
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

from turnproof.errors import Fault
from turnproof.sandbox.factory import open_sandbox
from turnproof.sandbox.policy import Policy
from turnproof.scenario.schema import GitFixture
from turnproof.threads import collect
from turnproof.workspace.copying import copy_tree, remove

FETCH_SECONDS = 1800
# A server gives one revision alone only by a name or a whole hash. `git archive` would leave out the files
# that are marked export-ignore, which are often the tests.
_EXPORT = """set -e
if [ -d "$SOURCE" ]; then
  repository=$(git -C "$SOURCE" rev-parse --absolute-git-dir)
  tree=$REF:$(git -C "$SOURCE" rev-parse --show-prefix)
else
  repository=$SCRATCH/repository tree=FETCH_HEAD
  git init --quiet --bare "$repository"
  git -C "$repository" fetch --quiet --depth 1 -- "$SOURCE" "$REF" 2>/dev/null || {
    git -C "$repository" fetch --quiet --tags -- "$SOURCE" '+refs/heads/*:refs/heads/*'
    tree=$REF
  }
fi
export GIT_DIR=$repository GIT_WORK_TREE=$PWD GIT_INDEX_FILE=$SCRATCH/index
git -c core.sparseCheckout=false -c core.splitIndex=false read-tree "$tree"
git checkout-index --all
"""


async def copy_folder(fixture: Path, workspace: Path, hidden: Collection[Path]) -> None:
    left_out = _within(fixture, hidden)
    copies = copy_tree(
        fixture, workspace, lambda path: path.rpartition("/")[2] != ".git" and path not in left_out
    )
    await collect(None for _ in copies)


async def export_revision(
    fixture: GitFixture, root: Path, hidden: Collection[Path], user: Mapping[str, str]
) -> None:
    """With no history, in which the agent could find a later fix. Git has the `user`'s variables."""
    policy = Policy(root=root, confined=False)
    env = {
        name: value
        for name, value in user.items()
        if name not in ("GIT_DIR", "GIT_INDEX_FILE", "GIT_WORK_TREE")
    }
    env |= {"SOURCE": fixture.git, "REF": fixture.ref, "SCRATCH": str(policy.tmp)}
    env = {"GIT_CONFIG_NOSYSTEM": "0"} | env | {"GIT_TERMINAL_PROMPT": "0"}
    async with open_sandbox(policy.model_copy(update={"env": env})) as sandbox:
        done = await sandbox.shell(_EXPORT, timeout=FETCH_SECONDS)
    if done.exit_code:
        why = f"It took over {FETCH_SECONDS} s." if done.timed_out else done.output
        raise Fault("harness", f"The fixture could not be had from {fixture.git} at {fixture.ref}: {why}")
    for path in _within(Path(fixture.git.removeprefix("file://")), hidden):
        remove(policy.workspace, path)
    await collect(removed for folder in hidden for removed in _remove_committed(folder, policy.workspace))


def _remove_committed(hidden: Path, workspace: Path) -> Iterator[None]:
    """A URL may lead to the very project that holds the hidden folder."""
    folder = hidden.resolve()
    if not (project := next((above for above in folder.parents if (above / ".git").exists()), None)):
        return
    there = workspace / folder.relative_to(project)
    files = [file.relative_to(folder) for file in folder.rglob("*") if file.is_file()]
    for file in files:
        if (there / file).is_file() and (there / file).read_bytes() == (folder / file).read_bytes() != b"":
            remove(workspace, str(folder.relative_to(project) / file))
        yield


def _within(folder: Path, paths: Collection[Path]) -> set[str]:
    return {
        os.path.relpath(path.resolve(), folder.resolve())
        for path in paths
        if folder.resolve() in path.resolve().parents
    }
