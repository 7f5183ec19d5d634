"""What the host's tools do when one thread calls them."""

import json
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, cast

from turnproof.agents.driver import HostTools, McpAddress, ToolResult
from turnproof.fakes import FakeTool
from turnproof.host.backlog import LEASE, Task
from turnproof.host.delegation import Delegation
from turnproof.host.history import History
from turnproof.host.protocol import Refused
from turnproof.host.tools import TOOLS
from turnproof.host.workers import Workers, owner_of
from turnproof.models.conversation import Tool
from turnproof.models.dialects.fields import Json
from turnproof.models.signatures import BadArguments, checked
from turnproof.trace import ResultPublished, TaskStatus


@dataclass(frozen=True, eq=False)
class Toolbox:
    history: History
    names: tuple[str, ...]
    fakes: Mapping[str, FakeTool]
    workers: Workers
    delegation: Delegation
    expose: Callable[[HostTools], Awaitable[McpAddress]]

    @property
    def offered(self) -> Sequence[Tool]:
        fakes = {name: Tool(name, fake.description, fake.parameters) for name, fake in self.fakes.items()}
        return [fakes.get(name) or TOOLS[name] for name in self.names]

    async def serve(self) -> McpAddress:
        return await self.expose(self)

    async def call(self, name: str, arguments: dict[str, Any]) -> ToolResult:
        try:
            if name not in self.names:
                raise Refused(f"You have no tool named {name!r}.")
            if self.history.cancelled:
                raise Refused("This thread has been cancelled.")
            if name in self.fakes:
                faked = self.fakes[name].result_for(name, arguments)
                return ToolResult(faked.ok, faked.text)
            ok, result = True, self._call(name, checked(TOOLS[name], arguments))
        except (Refused, BadArguments) as refusal:
            ok, result = False, {"error": str(refusal)}
        return ToolResult(ok, json.dumps(result, ensure_ascii=False))

    def _call(self, name: str, given: dict[str, str]) -> Json:
        backlog, thread, id = self.workers.backlog, self.history.id, given.get("id", "")
        owner = owner_of(thread)
        match name:
            case "TaskList":
                return {"tasks": [_summary(task, owner) for task in backlog.tasks()]}
            case "TaskGet":
                return _details(backlog.get(id), owner)
            case "TaskClaim":
                return {"id": id, "claimId": backlog.claim(id, owner, thread=thread), "leaseSeconds": LEASE}
            case "TaskHeartbeat":
                backlog.heartbeat(id, given["claimId"])
                return {"id": id, "leaseSeconds": LEASE}
            case "TaskUpdate":
                backlog.update(id, cast(TaskStatus, given["status"]), given["claimId"], thread)
                return {"id": id, "status": given["status"]}
            case "LoopUpdate":
                self.workers.update(id, thread, given.get("goal"))
                return {"id": id, "state": "stored"}
            case "LoopDelete":
                self.workers.delete(id, thread)
                return {"id": id, "state": "removed"}
            case "delegate_task":
                child = self.delegation.delegate(thread, given["prompt"])
                return {"id": child.id, "status": _status(child.published)}
            case _:
                result = self.delegation.collect(thread, id)
                return {"id": id, "status": _status(result)} | ({"result": result.result} if result else {})


def _status(result: ResultPublished | None) -> str:
    return "running" if not result else "completed" if result.ok else "failed"


def _summary(task: Task, caller: str) -> Json:
    shown: Json = {"id": task.id, "subject": task.subject, "status": task.status, "blockedBy": task.blockers}
    if task.status == "in_progress":
        shown |= {
            "owner": task.owner,
            "yours": task.owner == caller,
            "lease": "live" if task.held else "expired",
        }
    return shown | {"eligible": not task.obstacle(caller)}


def _details(task: Task, caller: str) -> Json:
    shown = _summary(task, caller) | {"description": task.description, "dependsOn": task.depends_on}
    if obstacle := task.obstacle(caller):
        shown["notEligibleBecause"] = obstacle
    if task.claim_id and task.owner == caller:
        shown["claimId"] = task.claim_id
    return shown
