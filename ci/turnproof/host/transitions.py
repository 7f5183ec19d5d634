"""The legal transitions of a task, a run and a delivery. None is the state before the first event.

Each change is held against these tables before it is stored, so a bug cannot leave an impossible history.
"""

from collections.abc import Mapping

from turnproof.errors import Fault

Table = Mapping[str | None, tuple[str, ...]]

TASK: Table = {
    "pending": ("in_progress",),
    # It stays in progress when an expired claim is taken over, and is pending again when one is given up.
    "in_progress": ("in_progress", "pending", "completed"),
    "completed": (),
}

RUN: Table = {
    None: ("running",),
    "running": ("completed", "failed", "cancelled", "interrupted"),
    # A thread has one run at a time, so these say whether another may follow.
    "completed": ("running",),
    "failed": ("running",),
    "interrupted": ("running",),
    "cancelled": (),
}

DELIVERY: Table = {
    None: ("pending",),
    # A parent that fetches a result before it is told needs no notification.
    "pending": ("delivered", "acknowledged"),
    "delivered": ("acknowledged",),
    "acknowledged": (),
}


def require(table: Table, subject: str, old: str | None, new: str) -> None:
    if new not in table[old]:
        raise Fault("harness", f"{subject} cannot go from {old or 'nothing'} to {new}.")
