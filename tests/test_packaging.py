"""turnproof as users get it: installed outside the checkout."""

import shutil
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from support.command import CHECKOUT, run
from support.projects import module
from turnproof.cli.scaffold import REQUIREMENTS

pytestmark = pytest.mark.packaging

UV = Path(sys.executable).with_name("uv")
PACKAGE = CHECKOUT / "ci/turnproof"


def succeeds(*command, cwd, env=None):
    ran = run(*command, cwd=cwd, env=env)
    assert ran.code == 0, ran.output
    return ran


def built(target, source, folder):
    ran = module("hatchling", "build", "--target", target, "--directory", folder / target, cwd=source)
    assert ran.code == 0, ran.output
    return next((folder / target).iterdir())


def unpacked_sdist(folder):
    with tarfile.open(built("sdist", CHECKOUT, folder)) as archive:
        archive.extractall(folder / "source", filter="data")
    return next((folder / "source").iterdir())


def files(folder):
    found = (path for path in folder.rglob("*") if path.is_file() and "__pycache__" not in path.parts)
    return {str(path.relative_to(folder)) for path in found}


def wheel(folder):
    return built("wheel", CHECKOUT, folder)


def git_url(folder):
    """A repository of the working tree, in which the built-in suites are a symbolic link."""
    (repository := folder / "repository").mkdir()
    for name in ("ci", "scenarios"):
        shutil.copytree(CHECKOUT / name, repository / name, symlinks=True)
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(CHECKOUT / name, repository)
    script = "git init && git add . && git -c user.name=t -c user.email=t@example.com commit -m all"
    succeeds("sh", "-c", script, cwd=repository)
    return f"git+{repository.as_uri()}"


def installed(folder, *requirements):
    succeeds(UV, "venv", "--python", sys.executable, "venv", cwd=folder)
    succeeds(UV, "pip", "install", "--python", "venv", *requirements, cwd=folder)
    return folder / "venv/bin"


def test_the_sdist_and_its_wheel_carry_every_file(tmp_path):
    source, scenarios = unpacked_sdist(tmp_path), files(CHECKOUT / "scenarios")
    assert files(source / "scenarios") == scenarios
    carried = {
        name.removeprefix("turnproof/")
        for name in zipfile.ZipFile(built("wheel", source, tmp_path)).namelist()
    }
    assert files(PACKAGE) | {f"suites/{name}" for name in scenarios} <= carried


@pytest.mark.parametrize("source", [wheel, git_url])
def test_a_new_user_gets_to_green_in_an_empty_repository(tmp_path, source):
    programs = installed(tmp_path, origin := source(tmp_path))
    succeeds("git", "init", project := tmp_path / "project", cwd=tmp_path)
    for arguments in ("run backlog --model scripted", "init", "run --model scripted", "gate"):
        succeeds(programs / "turnproof", *arguments.split(), cwd=project)
    succeeds(programs / "nox", cwd=project)
    succeeds(programs / "nox", "-s", "plan", cwd=project)
    for session in ("rehearse", "contracts", "gate"):
        assert list(project.glob(f".artifacts/{session}/*/junit.xml"))
    assert str(origin) in (project / REQUIREMENTS).read_text()
    succeeds(UV, "pip", "install", "--python", programs.parent, "-r", REQUIREMENTS, cwd=project)


def test_the_example_driver_installs_and_is_found(tmp_path):
    example = shutil.copytree(CHECKOUT / "examples/driver", tmp_path / "driver")
    programs = installed(tmp_path, wheel(tmp_path), example)
    assert (
        succeeds(programs / "turnproof", "run", "--model", "scripted", "--json", cwd=example).attempt["agent"]
        == "tiny"
    )


def test_the_action_installs_its_own_copy(tmp_path):
    install = YAML(typ="safe").load(CHECKOUT / "action.yml")["runs"]["steps"][1]["run"]
    env = {"RUNNER_TEMP": str(tmp_path), "GITHUB_ACTION_PATH": str(CHECKOUT), "PYTHON": sys.executable}
    succeeds("bash", "-e", "-c", install, cwd=tmp_path, env=env)
    assert "backlog/receipt" in succeeds(tmp_path / "turnproof/bin/turnproof", "list", cwd=tmp_path).stdout
