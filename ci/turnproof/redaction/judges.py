"""What a judge may be told. It must not learn a secret, and must still tell one value from another."""

import re
from collections.abc import Callable

from turnproof.redaction.assignments import named_in
from turnproof.redaction.redact import Redactor
from turnproof.trace import Trace


def for_a_judge(trace: Trace, known: Redactor, criteria: str) -> Callable[[str], str]:
    """Beside the `known` secrets, each value that the trace names as a secret gets a number of its own.

    The scenario's own values stay readable, as do those that the criteria spell out.
    """
    named = sorted((v for v in named_in(trace) if v not in criteria), key=lambda v: (-len(v), v))
    if not named:
        return known
    marks = {value: f"[redacted {number}]" for number, value in enumerate(named, 1)}
    whole, in_other_forms = re.compile("|".join(map(re.escape, named))), Redactor(named)
    return lambda text: in_other_forms(whole.sub(lambda found: marks[found[0]], known(text)))
