"""Prepares any record for display: redacts its text, then bounds it, and marks every cut."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from turnproof.records import Record
from turnproof.redaction.redact import REDACTED
from turnproof.text import clip
from turnproof.verdict import Planned

# Choices from a fixed list, and names that the project's own files gave. They are not text from an attempt.
STRUCTURE = {
    *("at", "event", "role", "trigger", "outcome", "cause", "status", "state", "action", "severity"),
    *("completion_quality", "validation_outcome", "check", "follows", "failed_checks", "passed_checks"),
    *("undecided_checks", "skipped_checks", "file", "evidence_dir", "trace_file", "invocation"),
}
# Only a plan gave these. An event's `model` is whatever the agent put in its request.
STRUCTURE_OF_A_VERDICT = STRUCTURE | Planned.model_fields.keys()
CLAIMS = ("claimId", "claim_id")


@dataclass(frozen=True, slots=True)
class Bounds:
    characters: int
    items: int
    depth: int = 16


def publishable[R: Record](record: R, redact: Callable[[str], str], bounds: Bounds) -> R:
    """The record with all of its text redacted and clipped."""
    safe: R = _visit(record, redact, bounds, 0)
    return safe


def _visit(value: Any, redact: Callable[[str], str], bounds: Bounds, depth: int, name: str = "") -> Any:
    if not value:
        return value
    if isinstance(value, (int, float)):
        # A record's own numbers are counts. One in a call's arguments may be a secret.
        return REDACTED if depth and redact(str(value)) != str(value) else value
    if isinstance(value, str):
        return REDACTED if name in CLAIMS else clip(redact(value), bounds.characters)
    if not isinstance(value, (tuple, list, dict)):
        structure = STRUCTURE_OF_A_VERDICT if isinstance(value, Planned) else STRUCTURE
        changed = {
            field: safe
            for field, old in vars(value).items()
            if old and field not in structure and (safe := _visit(old, redact, bounds, 0, field)) != old
        }
        return value.model_copy(update=changed) if changed else value
    if depth >= bounds.depth:
        return "[… nested too deeply …]"
    if not isinstance(value, dict):
        return type(value)(
            [_visit(item, redact, bounds, depth + 1) for item in _shorten(value, bounds.items)]
        )
    kept = {
        _visit(key, redact, bounds, 0): _visit(item, redact, bounds, depth + 1, key)
        for key, item in islice(value.items(), bounds.items)
    }
    return kept | {"…": _more(len(value) - bounds.items)} if len(value) > bounds.items else kept


def _shorten(items: Sequence[Any], limit: int) -> Sequence[Any]:
    if len(items) <= limit:
        return items
    if isinstance(items[0], Record):  # a mark would not be of their type
        return items[:limit]
    end = (limit - 1) // 2
    return [*items[:end], _more(len(items) - 2 * end), *items[-end:]]


def _more(count: int) -> str:
    return f"[… {count} more cut …]"
