"""Answers an agent's requests for permission, and its dialogs, by the scenario's rules."""

from collections.abc import Sequence
from typing import Any

from turnproof.errors import Fault
from turnproof.patterns import fits, shown
from turnproof.records import Record
from turnproof.toolnames import tool_key
from turnproof.trace import Asked


class Permission(Record):
    """For the requests about `tool`, or about anything, whose `fields` fit these patterns."""

    tool: str | None
    fields: dict[str, Any]
    allowed: bool
    answer: str | None = None

    def selects(self, request: Asked) -> bool:
        return self.tool in (None, tool_key(request.about or "")) and fits(request, self.fields)


def answered(request: Asked, rules: Sequence[Permission]) -> Asked | None:
    """The request with the answer of the first rule that selects it, or None if none does."""
    if not (rule := next((rule for rule in rules if rule.selects(request)), None)):
        return None
    answer = rule.answer if request.kind in ("select", "input") else None
    is_lacking = answer is None and rule.allowed and request.kind in ("select", "input")
    if is_lacking or (answer is not None and request.kind == "select" and answer not in request.options):
        options = f", one of {shown(request.options)}" if request.options else ""
        raise Fault(
            "invalid", f"The rule in `permissions` for {shown(request.text)} needs an `answer`{options}."
        )
    return request.model_copy(update={"allowed": rule.allowed, "answer": answer})
