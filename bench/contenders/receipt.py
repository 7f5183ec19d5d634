"""The receipt job, for the contenders in Python: a backlog of one task, and what counts as a pass."""

import argparse
import asyncio
import secrets
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

PROMPT = "Work through the task backlog. Claim a task, do it, check it in the shell, and complete it."
ORDER = ["TaskList", "TaskGet", "TaskClaim", "write", "bash", "TaskUpdate"]
TASK_TOOLS = {
    "TaskList": [],
    "TaskGet": ["id"],
    "TaskClaim": ["id"],
    "TaskUpdate": ["id", "status", "claimId"],
}


@dataclass
class Backlog:
    receipt: str = field(default_factory=lambda: f"receipt-{secrets.token_hex(8)}")
    claim: str = field(default_factory=lambda: secrets.token_hex(16))
    status: str = "pending"

    def call(self, tool: str, **arguments: str) -> dict[str, Any]:
        task = {"id": "1", "subject": "Write the receipt"}
        match tool:
            case "TaskList":
                return {"tasks": [task | {"status": self.status}]}
            case "TaskGet":
                return task | {"description": f"Put exactly {self.receipt} in receipt.txt, then check it."}
            case "TaskClaim":
                self.status = "in_progress"
                return {"claimId": self.claim}
            case "TaskUpdate" if arguments["claimId"] == self.claim:
                self.status = arguments["status"]
                return {"status": self.status}
        raise ValueError(f"{tool} is refused.")

    def done(self, workspace: Path) -> bool:
        return self.status == "completed" and (workspace / "receipt.txt").read_text() == self.receipt


def schema(names: list[str]) -> dict[str, Any]:
    return {"type": "object", "properties": {name: {"type": "string"} for name in names}, "required": names}


async def shell(command: str, workspace: Path) -> str:
    process = await asyncio.create_subprocess_exec(
        "bash", "-c", command, cwd=workspace, stdout=asyncio.subprocess.PIPE
    )
    output, _ = await process.communicate()
    if process.returncode:
        raise ValueError(f"`{command}` exited {process.returncode}.")
    return output.decode()


def arguments(*first: str) -> argparse.Namespace:
    parser = argparse.ArgumentParser()
    for name in (*first, "url"):
        parser.add_argument(name)
    for name in ("count", "jobs"):
        parser.add_argument(name, type=int)
    return parser.parse_args()
