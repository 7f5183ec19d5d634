"""Gives an attempt its folders, and fills its workspace with what the scenario starts from."""

import asyncio
import fcntl
import os
import time
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from turnproof.disk import is_folder, parent_of, remove_tree, write_atomically
from turnproof.errors import Fault
from turnproof.sandbox.factory import open_sandbox
from turnproof.sandbox.policy import Policy
from turnproof.sandbox.protocol import Sandbox
from turnproof.scenario.schema import Scenario
from turnproof.threads import collect, in_thread
from turnproof.workspace import git
from turnproof.workspace.copying import remove
from turnproof.workspace.working_copy import Base, WorkingCopy

SETUP_SECONDS = 600
MOST_LISTED = 1000
POLL = 0.02

Files = Mapping[str, bytes | None]
"""None removes a file."""


@dataclass(frozen=True)
class Workspace:
    """An attempt's folders, and a sandbox on them. `scratch` is for its other temporary files."""

    copy: WorkingCopy
    sandbox: Sandbox
    scratch: Path


@asynccontextmanager
async def open_workspace(
    scenario: Scenario, arm_files: Files, base: Base | None, policy: Policy, timeout: float
) -> AsyncIterator[Workspace]:
    """None of this is the agent's time. Leaving the block ends every process, and removes the folders."""
    async with AsyncExitStack() as stack:
        scratch = policy.root.with_suffix(".scratch")
        if base and base.prepared_at:
            await stack.enter_async_context(_one_at_a_time(base.root))
            policy = policy.model_copy(update={"root": base.prepared_at})
        stack.push_async_callback(in_thread, _remove, policy.root, scratch)
        sandbox = await stack.enter_async_context(open_sandbox(policy))
        copy = await WorkingCopy.create(policy.root, base, sandbox, scratch / "layers")
        if scenario.files or arm_files or scenario.setup:
            await _set_up(scenario, arm_files, copy, sandbox, max(timeout, SETUP_SECONDS))
        yield Workspace(copy, sandbox, scratch)


async def run_step(sandbox: Sandbox, command: str, name: str, seconds: float) -> None:
    done = await sandbox.shell(command, timeout=seconds)
    if done.exit_code:
        ending = f"was ended after {seconds:g} s" if done.timed_out else f"exited {done.exit_code}"
        raise Fault("harness", f"{name} {ending}: {done.output}")


async def _set_up(
    scenario: Scenario, arm_files: Files, copy: WorkingCopy, sandbox: Sandbox, seconds: float
) -> None:
    """An arm's files are written before `setup`, which may read them, and again after it."""
    own = {name: text.encode() for name, text in scenario.files.items()}
    await collect(chain(_write(own, sandbox.policy), _override(arm_files, sandbox.policy)))
    if scenario.setup:
        await run_step(sandbox, scenario.setup, f"The set-up command `{scenario.setup}`", seconds)
        await collect(_override(arm_files, sandbox.policy))
    if copy.base and copy.base.committed:  # A second commit would show the agent what its arm has replaced.
        commit = git.AMEND
    else:
        commit = git.commit(only_listed=bool(copy.base) and await _list_touched(copy))
    await run_step(sandbox, commit, "Git, committing the workspace,", seconds)
    await sandbox.end_processes()


def _override(files: Files, policy: Policy) -> Iterator[None]:
    for name, content in files.items():
        if content is None:
            remove(policy.resolve("."), name)
            continue
        yield from _write({name: content}, policy)
        if content.startswith(b"#!"):  # such as a hook
            policy.resolve(name).chmod(0o755)


def _write(files: Mapping[str, bytes], policy: Policy) -> Iterator[None]:
    # Python reuses bytecode if a file has the same size and second as before, as it can after a quick edit.
    earlier, workspace = time.time() - 60, policy.resolve(".")
    for name, content in files.items():
        if not (path := policy.resolve(name)).is_relative_to(workspace):
            raise Fault(
                "harness", f"The file {name} would be written through a link that leaves the workspace."
            )
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        os.utime(path, (earlier, earlier))
        yield


async def _list_touched(copy: WorkingCopy) -> bool:
    """Tell Git which files differ from the base. False if it would do better to look for itself."""
    paths = await collect(
        touched.path for touched in copy.touched("workspace") if not is_folder(touched.found)
    )
    if len(paths) > MOST_LISTED or any(part.startswith(".git") for path in paths for part in path.split("/")):
        return False
    with parent_of(copy.root / "workspace", git.PATHS) as (folder, name):
        write_atomically(Path(name), b"".join(os.fsencode(f"./{path}\0") for path in paths), folder=folder)
    return True


@asynccontextmanager
async def _one_at_a_time(folder: Path) -> AsyncIterator[None]:
    """Among all processes. The kernel drops the lock if its holder dies."""
    held = os.open(folder, os.O_RDONLY)
    try:
        while True:
            with suppress(BlockingIOError):
                fcntl.flock(held, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            await asyncio.sleep(POLL)
        yield
    finally:
        os.close(held)


def _remove(*paths: Path) -> None:
    for path in paths:
        remove_tree(path)
