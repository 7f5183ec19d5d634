"""Nox sessions for a project's noxfile. It needs only nox, so a noxfile can import it from a checkout."""

import os
import shlex
import shutil
import signal
import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

import nox

from turnproof.errors import Exit

Python = Callable[[nox.Session], str]
"""Gives the interpreter that has turnproof installed, having prepared it if need be."""

ARTIFACTS = Path(".artifacts")
SHARDS = ARTIFACTS / "shards"
MERGED = ARTIFACTS / "merged"
LAST_NIGHTLY = ARTIFACTS / "last-nightly"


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
        """Show the nightly matrix, and hand it to the workflow."""
        run(session, "plan", *session.posargs)

    @add()
    def nightly(session: nox.Session) -> None:
        """Run the nightly matrix, or with `-- --entry N` one entry of it."""
        run(session, "run", "--matrix", "--out", SHARDS, *session.posargs)

    @add()
    def verdict(session: nox.Session) -> None:
        """Merge the nightly's shards, and compare them with the last nightly if there is one."""
        SHARDS.mkdir(parents=True, exist_ok=True)
        codes = [turnproof(session, python(session), "merge", SHARDS, "--out", MERGED, *session.posargs)]
        if _fetch_last_nightly(session) and (merged := max(MERGED.glob("*/report.json"), default=None)):
            codes.append(turnproof(session, python(session), "compare", LAST_NIGHTLY, merged.parent))
        if any(codes):
            session.error(f"turnproof exited {max(codes)}")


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


def _fetch_last_nightly(session: nox.Session) -> bool:
    """In GitHub Actions, download the report of this workflow's last run on this branch."""
    if reference := os.environ.get("GITHUB_WORKFLOW_REF"):
        workflow = Path(reference.partition("@")[0]).name
        query = ["--workflow", workflow, "--branch", os.environ["GITHUB_REF_NAME"], "--status", "completed"]
        last_ids = ["--limit", "5", "--json", "databaseId", "--jq", ".[].databaseId"]
        found = session.run("gh", "run", "list", *query, *last_ids, silent=True, stderr=None)
        for earlier in str(found or "").split():
            shutil.rmtree(LAST_NIGHTLY, ignore_errors=True)
            download = ["gh", "run", "download", earlier, "--pattern", "nightly-report"]
            # A run that was cancelled, or is old, has no report.
            session.run(*download, "--dir", LAST_NIGHTLY, success_codes=[0, 1])
            if any(LAST_NIGHTLY.rglob("report.json")):
                break
    if not (present := any(LAST_NIGHTLY.rglob("report.json"))):
        session.log("There is no earlier nightly to compare with.")
    return present
