"""The receipt job as each contender runs it, and the proof that every attempt of it passed."""

import json
import sys
from dataclasses import replace
from pathlib import Path

import peers
from jobs import Job, Ran, printing
from rig import BENCH, TURNPROOF, ModelServer

CONTENDERS = BENCH / "contenders"
PROMPTFOO_QUIET = {f"PROMPTFOO_DISABLE_{what}": "1" for what in ("TELEMETRY", "UPDATE", "SHARING")}


def report_of(folder: Path) -> Path:
    (report,) = folder.glob(".artifacts/*/report.json")
    return report


def all_passed(report: str, count: int) -> bool:
    return [attempt["status"] for attempt in json.loads(report)["attempts"]] == ["passed"] * count


def turnproof(
    server: ModelServer,
    count: int,
    jobs: int,
    *more: str,
    model: str = "compatible/m",
    scenario: Path | str = "backlog/receipt",
) -> Job:
    argv = [TURNPROOF, "run", scenario, "--model", model, "--base-url", server.url]
    argv += ["--repeat", str(count), "--jobs", str(jobs), *more]
    job = Job("turnproof", argv, lambda ran: all_passed(report_of(ran.folder).read_text(), count))
    return witnessed(job, server, count)


def script(label: str, server: ModelServer, count: int, jobs: int, *argv: object) -> Job:
    """A contender of ours, which prints how many attempts passed."""
    job = Job(label, [*argv, server.url, count, jobs], lambda ran: ran.stdout.endswith(f"passed: {count}\n"))
    return witnessed(job, server, count)


def bare(server: ModelServer, count: int, jobs: int) -> Job:
    return script("bare loop", server, count, jobs, sys.executable, CONTENDERS / "bare_loop.py")


def shells(count: int) -> Job:
    """The job's own command, on every core."""
    each = "bash -c 'grep -x receipt receipt.txt'"
    line = f"echo receipt > receipt.txt; seq {count} | xargs -P $(nproc) -I _ {each}"
    env = {"LANG": "C", "SHELL": "bash"}
    return Job(f"{count} shell commands", ["bash", "-c", line], printing("receipt", count), env=env)


def peer_jobs(folder: Path | None, server: ModelServer, count: int, jobs: int) -> list[Job]:
    def passed(ran: Ran) -> bool:
        results = json.loads((ran.folder / "report.json").read_text())["results"]["results"]
        return [result["success"] for result in results] == [True] * count

    if not folder:
        return []
    argv = [
        "node",
        peers.promptfoo(folder),
        "eval",
        "--config",
        CONTENDERS / "promptfoo/promptfooconfig.yaml",
    ]
    argv += ["--repeat", str(count), "--max-concurrency", str(jobs), "--no-cache", "--output", "report.json"]
    promptfoo = Job("promptfoo", argv, passed, env=PROMPTFOO_QUIET | {"MODEL_URL": server.url})
    pydantic = peers.python(folder), CONTENDERS / "with_pydantic_evals.py"
    return [script("pydantic-evals", server, count, jobs, *pydantic), witnessed(promptfoo, server, count)]


def peer_helps(folder: Path | None) -> list[Job]:
    """pydantic-evals has no command, so an evaluation's own script stands for it."""
    if not folder:
        return []
    pydantic = [peers.python(folder), CONTENDERS / "with_pydantic_evals.py", "--help"]
    return [
        Job("pydantic-evals", pydantic, printing("usage:")),
        Job(
            "promptfoo", ["node", peers.promptfoo(folder), "--help"], printing("Usage:"), env=PROMPTFOO_QUIET
        ),
    ]


def witnessed(job: Job, server: ModelServer, count: int) -> Job:
    """A contender's own word is not enough: the model server must have seen every attempt to its end."""
    before: list[int] = []

    def proof(ran: Ran) -> bool:
        return server.finished() - before.pop() == count and job.proof(ran)

    return replace(job, prepare=lambda folder: before.append(server.finished()), proof=proof)
