"""The receipt job through turnproof with every default on, beside the bare loop and the peers."""

import math
from collections.abc import Iterator
from dataclasses import replace
from operator import attrgetter

import entrants
from figures import Figure, ratio
from jobs import Job, printing
from rig import TURNPROOF, ModelServer, Rig, model_server

MANY, JOBS = 200, 32
SHELLS = 4  # the agent's command, and the probe's three runs of it
MODEL_CALLS, LATENCY, PATIENT_JOBS = 7, 0.2, 64


def one(rig: Rig) -> Iterator[Figure]:
    """One attempt."""
    with model_server() as server:
        ours, bare, *peers = rig.time(_field(rig, server, 1), warm=_field(rig, server, 1))
    yield from (ours, bare, *peers, ratio(ours, bare), *_lead(ours, peers))


def many(rig: Rig) -> Iterator[Figure]:
    """200 attempts, 32 at a time: with the probe, and without it, which is the same work as the peers'."""
    count = rig.size(MANY)
    with model_server() as server:
        same = entrants.turnproof(server, count, JOBS, scenario=entrants.CONTENDERS / "unprobed.yaml")
        field = [*_field(rig, server, count), replace(same, label=f"turnproof with no probe ({count:,})")]
        ours, bare, *peers, unprobed = rig.time(field, warm=_field(rig, server, 1))
    yield from (ours, unprobed, bare, *peers, ratio(ours, bare), *_lead(ours, peers), *_lead(unprobed, peers))


def floor(rig: Rig) -> Iterator[Figure]:
    """What 200 attempts cannot do without: one start-up, and their shell commands with no sandbox."""
    count = rig.size(MANY)
    with model_server() as server:
        start, shells = entrants.turnproof(server, 1, JOBS), entrants.shells(count * SHELLS)
        whole = entrants.turnproof(server, count, JOBS)
        jobs = [replace(start, label="one attempt"), shells, replace(whole, label=f"{count} attempts")]
        first, commands, ours = rig.time(jobs, warm=jobs[:1])
    least = Figure("one attempt and the commands", "s", [first.median + commands.median])
    yield from (first, commands, ours, ratio(ours, least))


def memory(rig: Rig) -> Iterator[Figure]:
    """Peak memory over 200 attempts."""
    with model_server() as server:
        figures = rig.weigh(_field(rig, server, rig.size(MANY)), warm=_field(rig, server, 1))
    yield from figures
    if rig.peers:
        yield ratio(figures[0], figures[-1])


def growth(rig: Rig) -> Iterator[Figure]:
    """Time and memory of 2,000 attempts, beside 200."""
    with model_server() as server:
        counts = rig.size(MANY), 10 * rig.size(MANY)
        jobs = [replace(entrants.turnproof(server, n, JOBS), label=f"{n:,} attempts") for n in counts]
        fewer, more = rig.time(jobs, warm=[entrants.turnproof(server, 1, JOBS)])
        yield from (fewer, more, ratio(more, fewer))
        fewer, more = rig.weigh(jobs, warm=[])
        yield from (fewer, more, ratio(more, fewer))


def latency(rig: Rig) -> Iterator[Figure]:
    """200 attempts, 64 at a time, with 200 ms on each model call."""
    count = rig.size(MANY)
    with model_server(LATENCY) as server:
        field = _field(replace(rig, peers=None), server, count, PATIENT_JOBS)
        ours, bare = rig.time(field, warm=_field(replace(rig, peers=None), server, 1))
    rounds = math.ceil(count / PATIENT_JOBS)
    floor = Figure(
        f"the latency alone ({rounds} x {MODEL_CALLS} calls)", "s", [rounds * MODEL_CALLS * LATENCY]
    )
    yield from (ours, bare, floor, ratio(ours, floor))


def help(rig: Rig) -> Iterator[Figure]:
    """`turnproof --help`."""
    jobs = [Job("turnproof", [TURNPROOF, "--help"], printing("Usage:")), *entrants.peer_helps(rig.peers)]
    ours, *peers = rig.time(jobs, warm=jobs)
    yield from (ours, *peers, *_lead(ours, peers))


def _field(rig: Rig, server: ModelServer, count: int, jobs: int = JOBS) -> list[Job]:
    terms = server, count, jobs
    field = entrants.turnproof(*terms), entrants.bare(*terms), *entrants.peer_jobs(rig.peers, *terms)
    return [replace(job, label=f"{job.label} ({count:,})") for job in field]


def _lead(ours: Figure, peers: list[Figure]) -> list[Figure]:
    return [ratio(peer, ours) for peer in sorted(peers, key=attrgetter("median"))]
