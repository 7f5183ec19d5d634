"""Nox sessions for a project's noxfile. It needs only nox, so a noxfile can import it from a checkout."""

import os
import shlex
import shutil
import signal
import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import nox

from turnproof.errors import Exit

Python = Callable[[nox.Session], str]
"""Gives the interpreter that has turnproof installed, having prepared it if need be."""

ARTIFACTS = Path(".artifacts")
SHARDS = ARTIFACTS / "shards"
MERGED = ARTIFACTS / "merged"
LAST_NIGHTLY = ARTIFACTS / "last-nightly"
LAST_RUNS = 20


def register(
    *, models: Sequence[str] = (), gated: Sequence[str] = (), python: Python = lambda session: sys.executable
) -> None:
    """Add the sessions. Arguments after `--` go to turnproof.

    `live` has one session for each of `models`. `gated` are the default suites of `gate`.
    """

    def add(default: bool = False) -> Callable[[Callable[..., None]], object]:
        return nox.session(venv_backend="none", default=default)

    def run(session: nox.Session, *arguments: str | Path) -> None:
        if code := turnproof(session, python(session), *arguments):
            session.error(f"turnproof exited {code}")

    @add(default=True)
    def rehearse(session: nox.Session) -> None:
        """Run the scenarios on the scripted model. It needs no key."""
        run(session, "run", "--model", "scripted", "--out", ARTIFACTS / "rehearse", *session.posargs)

    @add(default=True)
    def contracts(session: nox.Session) -> None:
        """Test the prompts against their ledger, and by what the model is sent."""
        run(session, "contracts", "--out", ARTIFACTS / "contracts", *session.posargs)

    @add(default=True)
    def gate(session: nox.Session) -> None:
        """Prove that the checks can fail: catch every mutant, and pass every variant."""
        own = session.posargs and not session.posargs[0].startswith("-")
        run(session, "gate", "--out", ARTIFACTS / "gate", *([] if own else gated), *session.posargs)

    def live(session: nox.Session, model: str | None = None) -> None:
        """Run the scenarios on a real model."""
        named = ["--model", model] if model else []
        run(session, "run", *named, "--out", ARTIFACTS / "live", *session.posargs)

    add()(nox.parametrize("model", list(models), ids=list(models))(live) if models else live)

    @add()
    def plan(session: nox.Session) -> None:
        """Show the nightly matrix and hand it to the workflow, with the baseline from the last nightly."""
        if os.environ.get("GH_TOKEN"):
            _fetch_last_nightly(session)
        if os.environ.get("TURNPROOF_ACCEPT") == "true":
            run(session, "report", _baseline(session), "--accept")
        run(session, "plan", "--baseline", _baseline(session), *session.posargs)

    @add()
    def nightly(session: nox.Session) -> None:
        """Run the nightly matrix against the baseline, or with `-- --entry N` one entry of it."""
        run(session, "run", "--matrix", "--baseline", _baseline(session), "--out", SHARDS, *session.posargs)

    @add()
    def verdict(session: nox.Session) -> None:
        """Merge the nightly's shards, judge them against the baseline, and write the next baseline."""
        SHARDS.mkdir(parents=True, exist_ok=True)
        if not any(LAST_NIGHTLY.rglob("*.json")):  # The plan job failed, or its workflow hands none on.
            _fetch_last_nightly(session)
        run(session, "merge", SHARDS, "--baseline", _baseline(session), "--out", MERGED, *session.posargs)


def turnproof(session: nox.Session, python: str, *arguments: str | Path) -> int:
    """Run the command, and return its exit code.

    `session.run` would kill it before it had written its reports on SIGINT, and leave it running on SIGTERM.
    """
    session.log(f"turnproof {shlex.join(map(str, arguments))}")
    with subprocess.Popen([python, "-P", "-m", "turnproof", *arguments]) as process:
        stopping = (signal.SIGINT, signal.SIGTERM)
        earlier = [
            signal.signal(number, lambda number, _: process.send_signal(number)) for number in stopping
        ]
        code = process.wait()
        for number, handler in zip(stopping, earlier, strict=True):
            signal.signal(number, handler)
    if code < 0 or code > Exit.SIGNAL:
        raise SystemExit(code if code > 0 else Exit.SIGNAL - code)
    return code


def _baseline(session: nox.Session) -> Path:
    """The folder of the last nightly. An empty one starts a history."""
    LAST_NIGHTLY.mkdir(parents=True, exist_ok=True)
    if not any(LAST_NIGHTLY.iterdir()):
        session.log("There is no earlier nightly to compare with.")
    return LAST_NIGHTLY


def _fetch_last_nightly(session: nox.Session) -> None:
    """In GitHub Actions, download this workflow's last report: on this branch, or else on the default one."""
    if not (reference := os.environ.get("GITHUB_WORKFLOW_REF")):
        return
    workflow = Path(reference.partition("@")[0]).name
    branches = filter(None, (os.environ["GITHUB_REF_NAME"], os.environ.get("DEFAULT_BRANCH")))
    shutil.rmtree(LAST_NIGHTLY, ignore_errors=True)
    for branch in dict.fromkeys(branches):
        query = ["--workflow", workflow, "--branch", branch, "--status", "completed"]
        last_ids = ["--limit", str(LAST_RUNS), "--json", "databaseId", "--jq", ".[].databaseId"]
        found = session.run("gh", "run", "list", *query, *last_ids, silent=True, stderr=None)
        for earlier in str(found or "").split():
            if _download(session, earlier):
                return
    # The plan job uploads this folder, and an upload of nothing is an error.
    LAST_NIGHTLY.mkdir(parents=True, exist_ok=True)
    (LAST_NIGHTLY / "baseline.json").write_text('{"schemaVersion": 1, "cells": []}')
    session.log("There is no earlier nightly to compare with.")


def _download(session: nox.Session, run: str) -> bool:
    """Keep the one file that holds a run's baseline. A run that was cancelled, or is old, has none."""
    with TemporaryDirectory() as folder:
        download = ["gh", "run", "download", run, "--pattern", "nightly-report", "--dir", folder]
        session.run(*download, success_codes=[0, 1])
        for name in ("baseline.json", "report.json"):
            if file := max(Path(folder).rglob(name), default=None):
                LAST_NIGHTLY.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(file, LAST_NIGHTLY / name)
                return True
    return False
