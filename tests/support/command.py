"""Runs turnproof, or another command, as users do: in a process of its own."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

TURNPROOF = (sys.executable, "-m", "turnproof")
CHECKOUT = Path(__file__).parents[2]


@dataclass
class Ran:
    code: int
    stdout: str
    stderr: str

    @property
    def output(self):
        return self.stdout + self.stderr

    @property
    def json(self):
        return json.loads(self.stdout)

    @property
    def attempts(self):
        return self.json["attempts"]

    @property
    def attempt(self):
        (only,) = self.attempts
        return only


def turnproof(*arguments, **options):
    return run(*TURNPROOF, *arguments, **options)


def run(*command, cwd, env=None, timeout=600):
    done = subprocess.run(
        list(map(str, command)),
        cwd=cwd,
        env=os.environ | (env or {}),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=timeout,
    )
    return Ran(done.returncode, done.stdout, done.stderr)
