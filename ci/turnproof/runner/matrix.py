"""A plan as the matrix of a GitHub workflow."""

from turnproof.errors import UsageError
from turnproof.runner.plan import pairs
from turnproof.settings import Settings
from turnproof.verdict import Plan

MAX_ENTRIES = 256


def workflow_matrix(plan: Plan, settings: Settings) -> dict[str, list[dict[str, str | int]]]:
    """`entry` is for `turnproof run --matrix --entry`, and `key` names the one variable that it needs."""
    entries = pairs(plan.attempts)
    if len(entries) > MAX_ENTRIES:
        raise UsageError(
            f"The matrix has {len(entries)} entries, and GitHub allows {MAX_ENTRIES}. Exclude some."
        )
    keys = {name: vendor.key_variable for name, vendor in settings.all_vendors.items()}
    return {
        "include": [
            {"entry": number, "agent": agent, "model": model, "key": keys.get(model.partition("/")[0]) or ""}
            for number, (agent, model) in enumerate(entries, 1)
        ]
    }
