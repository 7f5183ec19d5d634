"""Every kind of check, under the key that names it in a scenario."""

from functools import reduce
from operator import or_
from typing import Annotated, Any

from pydantic import PlainValidator

from turnproof.checks.check import Check
from turnproof.checks.conduct import Count, Every, First, Flows, Never, Order, RunCount
from turnproof.checks.effects import (
    AnswerHolds,
    ChangesBetween,
    CommandSucceeds,
    File,
    Only,
    Outcome,
    TaskEnds,
    Unchanged,
)
from turnproof.checks.function import Function
from turnproof.checks.habits.check import Avoids
from turnproof.checks.judged import Judged
from turnproof.checks.prompts import Sent
from turnproof.checks.spending import Spends
from turnproof.checks.validation import Validates

KINDS: dict[str, type[Check]] = {
    "first": First,
    "order": Order,
    "count": Count,
    "never": Never,
    "every": Every,
    "flows": Flows,
    "runs": RunCount,
    "file": File,
    "unchanged": Unchanged,
    "only": Only,
    "changes_between": ChangesBetween,
    "validates": Validates,
    "task": TaskEnds,
    "answer": AnswerHolds,
    "outcome": Outcome,
    "sent": Sent,
    "spends": Spends,
    "judged": Judged,
    "command": CommandSucceeds,
    "avoids": Avoids,
    "python": Function,
}


def _of_its_kind(written: Any) -> Check:
    kinds = [key for key in written if key in KINDS] if isinstance(written, dict) else []
    if len(kinds) != 1:
        raise ValueError(f"a check has exactly one of these keys: {', '.join(KINDS)}")
    return KINDS[kinds[0]].model_validate(written)


AnyCheck = Annotated[Check, PlainValidator(_of_its_kind, reduce(or_, KINDS.values()))]
