"""The built-in prompt contracts fail when the contract is weakened."""

import re
import shutil

import pytest
from click.testing import CliRunner

from turnproof.cli.contracts import command
from turnproof.host.workers import Worker
from turnproof.prompts import render


def contracts(*arguments):
    return CliRunner().invoke(command, arguments or ["contracts/worker"], catch_exceptions=False)


@pytest.fixture
def contract(tmp_path, monkeypatch):
    """A copy of the prompts, which the product then uses as its own."""
    folder = shutil.copytree(render.FOLDER, tmp_path / "prompts")
    (tmp_path / "turnproof.toml").write_text('prompts = "prompts"')
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(render, "text", lambda name, _=None: (folder / f"{name}.txt").read_text().rstrip())
    return folder / "contract.txt"


def test_an_edit_fails_until_it_is_recorded(contract):
    contract.write_text(contract.read_text() + "Be kind.\n")
    failed = contracts()
    assert (failed.exit_code, "+Be kind." in failed.output) == (1, True)
    contracts("--record")
    assert contracts().exit_code == 0


@pytest.mark.parametrize("point", range(1, 9))
def test_a_removed_point_fails_even_once_it_is_recorded(contract, point):
    contract.write_text(re.sub(rf"(?m)^{point}\. .*\n", "", contract.read_text()))
    assert "Recorded: contract" in contracts("--record").output
    failed = contracts()
    assert (failed.exit_code, "contract-sent" in failed.output) == (1, True)


def test_putting_the_goal_first_fails(contract, monkeypatch):
    monkeypatch.setattr(Worker, "prompt", property(lambda worker: f"{worker.goal}\n\n{worker.contract}"))
    failed = contracts()
    assert (failed.exit_code, "must come first" in failed.output) == (1, True)
