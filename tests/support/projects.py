"""A user's project, and the tools that the user runs in it."""

import sys
import tomllib

from lxml import etree

from support.command import run
from turnproof.cli import scaffold

GREETING = "scenarios/greeting.yaml"


def initialised(folder):
    """A Git repository with what `turnproof init` writes."""
    (folder / ".git").mkdir(parents=True)
    list(scaffold.write(folder))
    return folder


def edit(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new))


def module(name, *arguments, cwd, env=None):
    return run(sys.executable, "-m", name, *arguments, cwd=cwd, env=env)


def junit_failures(folder):
    (path,) = folder.rglob("junit.xml")
    return ["".join(failure.itertext()) for failure in etree.parse(path).iter("failure")]


def with_entry_points(package):
    """The environment in which a package counts as installed."""
    project = tomllib.loads((package / "pyproject.toml").read_text())["project"]
    (info := package / "tiny_agent-1.0.dist-info").mkdir()
    (info / "METADATA").write_text(f"Name: {project['name']}\nVersion: {project['version']}\n")
    ((group, points),) = project["entry-points"].items()
    lines = [f"[{group}]", *(f"{name} = {target}" for name, target in points.items())]
    (info / "entry_points.txt").write_text("\n".join(lines))
    return {"PYTHONPATH": str(package)}
