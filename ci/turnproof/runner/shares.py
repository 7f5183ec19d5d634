"""Splits a plan among invocations: by `--entry`, or by `--shard`."""

import heapq
from collections import defaultdict
from collections.abc import Sequence

from turnproof.errors import UsageError
from turnproof.reports.history import EMPTY, Baseline
from turnproof.runner.options import Options
from turnproof.verdict import Planned


def pairs(plan: Sequence[Planned]) -> list[tuple[str, str]]:
    """Each agent and model of a plan. `--entry` counts these, and each needs only one vendor's key."""
    return list(dict.fromkeys((planned.agent, planned.model) for planned in plan))


def share_of(
    plan: Sequence[Planned], options: Options, baseline: Baseline | None
) -> tuple[Sequence[Planned], tuple[int, int] | None]:
    """This invocation's attempts, and which share of how many they are."""
    if options.shard and options.entry:
        raise UsageError("--shard and --entry are two ways to split a plan. Give one.")
    if options.entry:
        known = pairs(plan)
        if not 1 <= options.entry <= len(known):
            raise UsageError(f"--entry must be from 1 to {len(known)}. `turnproof plan` lists the entries.")
        own = [planned for planned in plan if (planned.agent, planned.model) == known[options.entry - 1]]
        return own, (options.entry, len(known))
    index, count = options.shard or (1, 1)
    if not 1 <= index <= count:
        raise UsageError("In --shard I/N, I counts from 1 to N.")
    return _dealt(plan, index, count, baseline or EMPTY) if count > 1 else plan, options.shard


def _dealt(plan: Sequence[Planned], index: int, count: int, baseline: Baseline) -> list[Planned]:
    """Each attempt goes to the emptiest shard. A cell with a baseline goes whole, to be tested there."""
    parts: dict[object, list[Planned]] = defaultdict(list)
    for planned in plan:
        known = baseline.of(planned)
        parts[planned.cell if known and known.periods else planned.name].append(planned)
    loads = [(0, shard) for shard in range(1, min(count, len(parts)) + 1)]
    own = []
    for part in parts.values():
        load, shard = loads[0]
        heapq.heapreplace(loads, (load + len(part), shard))
        if shard == index:
            own += part
    return own
