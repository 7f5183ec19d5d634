"""Fills a fresh workspace with what a scenario starts from."""

import os
import shutil
import time

from turnproof.agents.policy import Policy
from turnproof.agents.sandbox import Sandbox, prepare
from turnproof.errors import Fault
from turnproof.scenario.schema import Scenario

_COMMIT = "git add --all && git -c maintenance.auto=false commit --quiet --allow-empty --message 'Start'"


async def furnish(scenario: Scenario, policy: Policy, timeout: float) -> None:
    prepare(policy)
    if not (scenario.fixture or scenario.files or scenario.setup):
        return
    root = policy.workspace
    if scenario.fixture:
        ignore = shutil.ignore_patterns(".git")
        shutil.copytree(scenario.fixture, root, symlinks=True, ignore=ignore, dirs_exist_ok=True)
    # Python trusts its bytecode while a file keeps its length and its second, as after a script's quick edit.
    earlier = time.time() - 60
    for name, text in scenario.files.items():
        if not (path := (root / name).resolve()).is_relative_to(root):
            raise Fault(
                "harness", f"The file {name} would be written through a link that leaves the workspace."
            )
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
        os.utime(path, (earlier, earlier))
    async with Sandbox(policy) as sandbox:
        for command in filter(None, (scenario.setup, _COMMIT)):
            done = await sandbox.shell(command, timeout=timeout)
            if done.exit_code:
                raise Fault(
                    "harness", f"The set-up command `{command}` exited {done.exit_code}: {done.output}"
                )
