"""A user's project, and the tools that the user runs in it."""

import sys

from lxml import etree

from support.command import run
from turnproof.scenario import scaffold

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
