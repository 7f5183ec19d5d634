"""Where user namespaces are refused, what the sandbox lacks is not held against the model."""

import sys

import pytest

from support.agents import bash
from support.rehearsals import rehearsed
from turnproof.sandbox import landlock, namespaces

PYTHON = f"{sys.executable} -c "
NEEDS_NAMESPACES = {
    "tmp": "echo x > /tmp/turnproof_test_of_a_refusal",
    "shared memory": PYTHON + "'import multiprocessing; multiprocessing.Lock()'",
    "pty": PYTHON + "'import pty; pty.openpty()'",
    "server": PYTHON
    + "'import socket as s; s.create_connection(s.create_server((\"127.0.0.1\", 0)).getsockname())'",
}
WORKED = {"worked": {"file": "done", "equals": "yes"}}


@pytest.fixture
def landlock_alone(monkeypatch):
    if not landlock.has("ports"):
        pytest.skip("This kernel's Landlock is too old")
    monkeypatch.setattr(namespaces, "refusal", lambda: "refused")


def standing(tmp_path, command, checks):
    verdict = rehearsed(tmp_path, prompt="Go.", checks=checks, script=[bash(command)]).verdict
    return verdict.status, verdict.cause


@pytest.mark.usefixtures("landlock_alone")
@pytest.mark.parametrize("command", NEEDS_NAMESPACES.values(), ids=NEEDS_NAMESPACES)
def test_work_that_the_sandbox_prevented_is_an_error(tmp_path, command):
    assert standing(tmp_path, f"{command} && printf yes > done", WORKED) == ("error", "harness")
    assert standing(tmp_path, "true", {"suite": {"command": command}}) == ("error", "harness")
    assert standing(tmp_path, f"{command}; printf yes > done", WORKED) == ("passed", None)


@pytest.mark.usefixtures("landlock_alone")
def test_other_failures_are_still_the_agents(tmp_path):
    assert standing(tmp_path, 'touch "$PWD/../outside"', WORKED) == ("failed", "contract")
    shows_source = "grep -h 'listen.*EACCES' <<< \"if (syscall == 'listen') case 'EACCES'\""
    assert standing(tmp_path, shows_source, WORKED) == ("failed", "contract")
    assert standing(tmp_path, NEEDS_NAMESPACES["tmp"], {"idle": {"never": "bash"}}) == ("failed", "contract")
