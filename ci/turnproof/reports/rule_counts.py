"""How often each check was broken, by agent version and model, and where."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from turnproof.records import Record
from turnproof.verdict import Verdict

LISTED = 20


class RuleCount(Record):
    """`checked` attempts had a decision. `broken` has the number of each that broke the check."""

    check: str
    agent: str
    agent_version: str | None
    model: str
    checked: int
    undecided: int
    broken: tuple[int, ...]

    @property
    def who(self) -> str:
        version = "" if self.agent_version in (None, "unknown") else f" {self.agent_version}"
        return f"{self.agent}{version}, {self.model}"


def rule_counts(attempts: Sequence[Verdict]) -> list[RuleCount]:
    """In the order of checks, agents, models and versions."""
    outcomes: dict[tuple[str, str, str, str], dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    for number, attempt in enumerate(attempts, 1):
        named = {
            "held": attempt.passed_checks,
            "broken": attempt.failed_checks,
            "open": attempt.undecided_checks,
        }
        for outcome, checks in named.items():
            for check in checks:
                outcomes[check, attempt.agent, attempt.model, attempt.agent_version or ""][outcome].append(
                    number
                )
    return [
        RuleCount(
            check=check,
            agent=agent,
            model=model,
            agent_version=version or None,
            checked=len(numbers["held"]) + len(numbers["broken"]),
            undecided=len(numbers["open"]),
            broken=tuple(numbers["broken"]),
        )
        for (check, agent, model, version), numbers in sorted(
            outcomes.items(), key=lambda pair: _order(*pair[0])
        )
    ]


def by_check(counts: Sequence[RuleCount]) -> dict[str, list[RuleCount]]:
    """Among the checks, and within each, what was broken most comes first."""
    grouped: dict[str, list[RuleCount]] = {}
    for count in sorted(counts, key=lambda count: -len(count.broken)):
        grouped.setdefault(count.check, []).append(count)
    return dict(sorted(grouped.items(), key=lambda pair: -sum(len(count.broken) for count in pair[1])))


def as_lines(counts: Sequence[RuleCount]) -> Iterator[str]:
    """Each check's total, and under it the models and versions that broke it."""
    yield "How often each check was broken"
    for check, own in by_check(counts).items():
        yield f"  {check}: {tally(own)}"
        breaking = [count for count in own if count.broken]
        yield from (f"    {count.who}: {tally([count])}" for count in breaking[:LISTED])
        if len(breaking) > LISTED:
            yield f"    … and {len(breaking) - LISTED} more, in summary.md."


def tally(counts: Sequence[RuleCount]) -> str:
    undecided = sum(count.undecided for count in counts)
    broken, checked = sum(len(count.broken) for count in counts), sum(count.checked for count in counts)
    return f"{broken:,} of {checked:,}" + f", and {undecided:,} undecided" * bool(undecided)


def _order(check: str, agent: str, model: str, version: str) -> tuple[str, ...]:
    return check, agent, model, re.sub(r"\d+", lambda digits: digits[0].zfill(8), version)
