"""A user's project, and the tools that the user runs in it."""

import os
import subprocess
import sys

from lxml import etree

from support.command import Ran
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


def run(*command, cwd, env=None):
    done = subprocess.run(
        list(map(str, command)),
        cwd=cwd,
        env=os.environ | (env or {}),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=600,
    )
    return Ran(done.returncode, done.stdout, done.stderr)


def module(name, *arguments, cwd, env=None):
    return run(sys.executable, "-m", name, *arguments, cwd=cwd, env=env)


def junit_failures(folder):
    (path,) = folder.rglob("junit.xml")
    return ["".join(failure.itertext()) for failure in etree.parse(path).iter("failure")]
