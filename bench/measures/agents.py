"""Real agents through turnproof, beside the least script that drives them through the same calls."""

import os
import sys
from collections.abc import Iterator
from dataclasses import replace

import entrants
from figures import Figure, ratio
from jobs import Job
from rig import ModelServer, Rig, model_server

MODELS = {"pi": "compatible/m", "claude": "anthropic/claude-haiku-4-5"}
ATTEMPTS, JOBS, ALLOWANCE = 20, 2, 2


def agents(rig: Rig) -> Iterator[Figure]:
    """20 attempts on real pi and Claude Code, 2 at a time. It needs --agents."""
    with model_server() as server:
        for agent in MODELS:
            pair = _pair(rig, server, agent, rig.size(ATTEMPTS))
            ours, bare = rig.time(pair, warm=_pair(rig, server, agent, 1))
            allowed = Figure(f"(1.15 x the script + {ALLOWANCE} s)", "s", [1.15 * bare.median + ALLOWANCE])
            yield from (ours, bare, ratio(ours, bare), ratio(ours, allowed, at_most=1))


def _pair(rig: Rig, server: ModelServer, agent: str, count: int) -> list[Job]:
    model = MODELS[agent]
    script = sys.executable, entrants.CONTENDERS / "bare_agent.py", agent, model.partition("/")[2]
    env = {"PATH": f"{rig.agents}:{os.environ['PATH']}", "ANTHROPIC_API_KEY": "dummy-key-for-loopback"}
    pair = (
        entrants.turnproof(server, count, JOBS, "--agent", agent, model=model),
        entrants.script("script", server, count, JOBS, *script),
    )
    return [replace(job, label=f"{job.label} on {agent} ({count})", env=env) for job in pair]
