"""The host's tools as a model is offered them, and the checking of their arguments."""

from typing import Any, get_args

from turnproof.host.protocol import Refused
from turnproof.models.conversation import Tool
from turnproof.trace import TaskStatus


def _tool(name: str, description: str, *, optional: tuple[str, ...] = (), **fields: dict[str, Any]) -> Tool:
    required = [field for field in fields if field not in optional]
    return Tool(name, description, {"type": "object", "properties": fields, "required": required})


def _text(description: str) -> dict[str, Any]:
    return {"type": "string", "description": description}


_TASK = _text("The task's id")
_CLAIM = _text("The claimId that TaskClaim returned")
_WORKER = _text("Your worker's id")

_BACKLOG = (
    _tool(
        "TaskList", "List the backlog: each task's status, blockers and owner, and whether you can claim it."
    ),
    _tool("TaskGet", "Read one task in full, with its description.", id=_TASK),
    _tool(
        "TaskClaim",
        "Claim a task, resume your own, or take over one whose lease has expired. Returns the claimId.",
        id=_TASK,
    ),
    _tool("TaskHeartbeat", "Renew the lease on a task that you have claimed.", id=_TASK, claimId=_CLAIM),
    _tool(
        "TaskUpdate",
        "Set the status of a task that you have claimed: completed when it is done, pending to give it up.",
        id=_TASK,
        status={"type": "string", "enum": list(get_args(TaskStatus))},
        claimId=_CLAIM,
    ),
    _tool(
        "LoopUpdate",
        "Change the goal that your worker is woken with.",
        id=_WORKER,
        goal=_text("The new goal"),
        optional=("goal",),
    ),
    _tool("LoopDelete", "Remove your worker, so that it is never woken again.", id=_WORKER),
)
_DELEGATION = (
    _tool(
        "delegate_task",
        "Hand work to another agent in this workspace. Returns its id at once. You are notified when it has "
        "finished, even after you have ended your turn, so do not poll or wait.",
        prompt=_text("All that the other agent needs to know: it cannot see this conversation"),
    ),
    _tool(
        "task_status",
        "Get the result of a task that you delegated, and acknowledge it. Call it once you are notified.",
        id=_text("The id that delegate_task returned"),
    ),
)

TOOLS = {tool.name: tool for tool in (*_BACKLOG, *_DELEGATION)}
TASK_TOOLS = tuple(tool.name for tool in _BACKLOG)
DELEGATION_TOOLS = tuple(tool.name for tool in _DELEGATION)


def checked(tool: Tool, arguments: dict[str, Any]) -> dict[str, str]:
    """The arguments that the tool takes. A refusal never repeats a value, which may be a claimId."""
    taken = {}
    for name, schema in tool.parameters["properties"].items():
        value = arguments.get(name)
        if name == "id" and type(value) is int:
            value = str(value)
        if value is None and name not in tool.parameters["required"]:
            continue
        if not isinstance(value, str):
            raise Refused(f"{tool.name} needs `{name}`, a string.")
        if value not in schema.get("enum", [value]):
            raise Refused(f"`{name}` must be one of {', '.join(schema['enum'])}.")
        taken[name] = value
    return taken
