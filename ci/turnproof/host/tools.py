"""The host's tools as a model is offered them."""

from typing import get_args

from turnproof.models.signatures import text, tool
from turnproof.trace import TaskStatus

_TASK = text("The task's id")
_CLAIM = text("The claimId that TaskClaim returned")
_WORKER = text("Your worker's id")

_BACKLOG = (
    tool(
        "TaskList", "List the backlog: each task's status, blockers and owner, and whether you can claim it."
    ),
    tool("TaskGet", "Read one task in full, with its description.", id=_TASK),
    tool(
        "TaskClaim",
        "Claim a task, resume your own, or take over one whose lease has expired. Returns the claimId.",
        id=_TASK,
    ),
    tool("TaskHeartbeat", "Renew the lease on a task that you have claimed.", id=_TASK, claimId=_CLAIM),
    tool(
        "TaskUpdate",
        "Set the status of a task that you have claimed: completed when it is done, pending to give it up.",
        id=_TASK,
        status={"type": "string", "enum": list(get_args(TaskStatus))},
        claimId=_CLAIM,
    ),
    tool(
        "LoopUpdate",
        "Change the goal that your worker is woken with.",
        id=_WORKER,
        goal=text("The new goal"),
        optional=("goal",),
    ),
    tool("LoopDelete", "Remove your worker, so that it is never woken again.", id=_WORKER),
)
_DELEGATION = (
    tool(
        "delegate_task",
        "Hand work to another agent in this workspace. Returns its id at once. You are notified when it has "
        "finished, even after you have ended your turn, so do not poll or wait.",
        prompt=text("All that the other agent needs to know: it cannot see this conversation"),
    ),
    tool(
        "task_status",
        "Get the result of a task that you delegated, and acknowledge it. Call it once you are notified.",
        id=text("The id that delegate_task returned"),
    ),
)

TOOLS = {tool.name: tool for tool in (*_BACKLOG, *_DELEGATION)}
TASK_TOOLS = tuple(tool.name for tool in _BACKLOG)
