"""Makes an attempt's folders, and fills its workspace with what the scenario starts from."""

import os
import shutil
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from turnproof.errors import Fault
from turnproof.sandbox.policy import create_folders
from turnproof.sandbox.protocol import Sandbox
from turnproof.scenario.schema import Scenario
from turnproof.threads import in_thread

SETUP_SECONDS = 600
_COMMIT = "git add --all && git -c maintenance.auto=false commit --quiet --allow-empty --message 'Start'"


@asynccontextmanager
async def attempt_folder(prefix: str) -> AsyncIterator[Path]:
    """A temporary folder, which is removed even if the attempt is cancelled."""
    folder = TemporaryDirectory(prefix=prefix, ignore_cleanup_errors=True)
    try:
        yield Path(folder.name).resolve()
    finally:
        await in_thread(folder.cleanup)


async def prepare(scenario: Scenario, sandbox: Sandbox, timeout: float) -> None:
    """Copy the fixture, write the files, run `setup` and commit. None of it is the agent's time."""
    create_folders(sandbox.policy)
    if not (scenario.fixture or scenario.files or scenario.setup):
        return
    await in_thread(_write_files, scenario, sandbox.policy.workspace)
    for command in filter(None, (scenario.setup, _COMMIT)):
        done = await sandbox.shell(command, timeout=max(timeout, SETUP_SECONDS))
        if done.exit_code:
            raise Fault("harness", f"The set-up command `{command}` exited {done.exit_code}: {done.output}")
    await sandbox.end_processes()


def _write_files(scenario: Scenario, root: Path) -> None:
    if scenario.fixture:
        ignore = shutil.ignore_patterns(".git")
        shutil.copytree(scenario.fixture, root, symlinks=True, ignore=ignore, dirs_exist_ok=True)
    # Python reuses bytecode if a file has the same size and second as before, as it can after a quick edit.
    earlier = time.time() - 60
    for name, text in scenario.files.items():
        if not (path := (root / name).resolve()).is_relative_to(root):
            raise Fault(
                "harness", f"The file {name} would be written through a link that leaves the workspace."
            )
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
        os.utime(path, (earlier, earlier))
