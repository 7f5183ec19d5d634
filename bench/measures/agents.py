"""Real agents through turnproof, beside the least script that drives them through the same calls."""

import json
import os
import shutil
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import entrants
import peers
from figures import Figure, ratio
from jobs import Job, Ran, printing
from rig import TURNPROOF, ModelServer, Rig, model_server

MODELS = {"pi": "compatible/m", "claude": "anthropic/claude-haiku-4-5"}
ATTEMPTS, JOBS = 20, 2
SKILL_JOBS = 8  # turnproof's default, and the most that `claude plugin eval` takes
QUIET = dict.fromkeys(
    ("DISABLE_TELEMETRY", "DISABLE_AUTOUPDATER", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC"), "1"
)


def agents(rig: Rig) -> Iterator[Figure]:
    """Real agents beside a bare script, `claude plugin eval` and the last release. It needs --agents."""
    count = rig.size(ATTEMPTS)
    with model_server() as server:
        for agent in MODELS:
            ours, bare = rig.time(_pair(rig, server, agent, count), warm=_pair(rig, server, agent, 1))
            yield from (ours, bare, ratio(ours, bare))
        ours, theirs = rig.time(_one_skill(rig, server, count), warm=_one_skill(rig, server, 1))
        yield from (ours, theirs, ratio(theirs, ours))
    programs = {"this one": TURNPROOF} | ({"the last release": peers.release(rig.peers)} if rig.peers else {})
    ours, *earlier = rig.time([_gate(rig, name, program) for name, program in programs.items()], warm=[])
    yield from (ours, *earlier, *(ratio(one, ours) for one in earlier))


def _environment(rig: Rig) -> dict[str, str]:
    return {"PATH": f"{rig.agents}:{os.environ['PATH']}", "ANTHROPIC_API_KEY": "dummy-key-for-loopback"}


def _gate(rig: Rig, name: str, program: Path) -> Job:
    argv = [program, "gate", "backlog/receipt", "--agent", "pi"]
    return Job(f"gate on pi, {name}", argv, printing(" passed, 0 failed"), env=_environment(rig))


def _one_skill(rig: Rig, server: ModelServer, count: int) -> list[Job]:
    def all_used(ran: Ran) -> bool:
        (case,) = json.loads(ran.stdout)["cases"]
        return [run["passed"] and not run.get("error") for run in case["arms"]["with"]] == [True] * count

    def in_a_copy(job: Job) -> Job:
        def prepare(folder: Path) -> None:
            shutil.copytree(entrants.CONTENDERS / "skill", folder, dirs_exist_ok=True)
            job.prepare(folder)

        return replace(job, label=f"{job.label}, one skill ({count})", prepare=prepare)

    model, env = MODELS["claude"], _environment(rig)
    argv = ["claude", "plugin", "eval", ".", "--no-publish", "--trust-plugin", "--ablation", "none", "--json"]
    argv += ["--runs", str(count), "--concurrency", str(SKILL_JOBS), "--model", model.partition("/")[2]]
    address = {"ANTHROPIC_BASE_URL": server.url.removesuffix("/v1")}
    theirs = Job("claude plugin eval", argv, all_used, env=env | QUIET | address)
    ours = replace(entrants.turnproof(server, count, SKILL_JOBS, model=model, scenario="used.yaml"), env=env)
    return [in_a_copy(ours), in_a_copy(entrants.witnessed(theirs, server, count))]


def _pair(rig: Rig, server: ModelServer, agent: str, count: int) -> list[Job]:
    model = MODELS[agent]
    script = sys.executable, entrants.CONTENDERS / "bare_agent.py", agent, model.partition("/")[2]
    pair = (
        entrants.turnproof(server, count, JOBS, "--agent", agent, model=model),
        entrants.script("script", server, count, JOBS, *script),
    )
    return [replace(job, label=f"{job.label} on {agent} ({count})", env=_environment(rig)) for job in pair]
