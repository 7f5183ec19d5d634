"""How often each check was broken, by agent version and model, and where."""

import re
from collections import defaultdict
from collections.abc import Sequence

from turnproof.records import Record
from turnproof.verdict import Verdict

LISTED = 40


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


def as_text(attempts: Sequence[Verdict]) -> str:
    """Each check's total, and under it the models and versions that broke it. One attempt has no table."""
    counts, lines = rule_counts(attempts) if len(attempts) > 1 else [], []
    for check in dict.fromkeys(count.check for count in counts):
        own = [count for count in counts if count.check == check]
        lines.append(f"  {check}: {tally(own)}")
        breaking = sorted((count for count in own if count.broken), key=lambda count: -len(count.broken))
        lines += [f"    {count.who}: {tally([count])}" for count in breaking[:LISTED]]
        lines += [f"    … and {len(breaking) - LISTED} more, in report.json."] * (len(breaking) > LISTED)
    return "\n".join(["", "How often each check was broken", *lines]) if lines else ""


def tally(counts: Sequence[RuleCount]) -> str:
    undecided = sum(count.undecided for count in counts)
    broken, checked = sum(len(count.broken) for count in counts), sum(count.checked for count in counts)
    return f"{broken:,} of {checked:,}" + f", and {undecided:,} undecided" * bool(undecided)


def _order(check: str, agent: str, model: str, version: str) -> tuple[str, ...]:
    return check, agent, model, re.sub(r"\d+", lambda digits: digits[0].zfill(8), version)
