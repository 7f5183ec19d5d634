"""The built-in agent's own tools: bash, read, write and edit."""

import asyncio
import os
import shlex
from collections.abc import Callable
from typing import Any

from turnproof.agents.builtin import files
from turnproof.agents.driver import Session, ToolResult
from turnproof.errors import Fault
from turnproof.models.signatures import checked, text, tool
from turnproof.trace import BackgroundChanged

_FILE_TOOLS: dict[str, Callable[..., str]] = {"read": files.read, "write": files.write, "edit": files.edit}
_PATH = text("Absolute, or relative to the project")
_NOTIFICATION = """\
<task-notification>
<task-id>{id}</task-id>
<output-file>{path}</output-file>
<status>{status}</status>
<summary>The background command {ending}.</summary>
</task-notification>"""


_TOOLS = (
    tool(
        "bash",
        "Run a command in a new bash in the project's folder, and return its output.",
        command=text("The command"),
        timeout={"type": "number", "description": "Seconds after which the command is ended"},
        background={"type": "boolean", "description": "Return at once, and be notified when it ends"},
        optional=("timeout", "background"),
    ),
    tool("read", "Read a text file.", path=_PATH),
    tool("write", "Create or replace a file.", path=_PATH, content=text("The whole text of the file")),
    tool(
        "edit",
        "Replace one passage of a file.",
        path=_PATH,
        old=text("Text that occurs exactly once"),
        new=text("The text to put in its place"),
    ),
)
TOOLS = {tool.name: tool for tool in _TOOLS}


class WorkTools:
    """`notify` is given what the model must be told when a background command ends."""

    def __init__(self, session: Session, notify: Callable[[str], None]) -> None:
        self._sandbox = session.sandbox
        self._emit = session.emit
        self._notify = notify
        self._background: dict[str, asyncio.Task[None]] = {}

    async def call(self, name: str, arguments: dict[str, Any]) -> ToolResult:
        try:
            given = checked(TOOLS[name], arguments)
            if name == "bash":
                return await self._bash(**given)
            return ToolResult(True, _FILE_TOOLS[name](self._sandbox, **given))
        except ValueError as error:
            return ToolResult(False, str(error))
        except OSError as error:
            if name == "bash":
                raise Fault("harness", f"A shell command could not be started: {error}") from error
            return ToolResult(False, f"{error.strerror}: {arguments['path']}")

    async def stop(self) -> None:
        """End the background commands. Nobody is notified."""
        tasks, self._background = self._background.values(), {}
        if tasks:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)
            self._emit(BackgroundChanged(running=()))

    async def _bash(self, command: str, timeout: float | None = None, background: bool = False) -> ToolResult:
        if timeout is not None and not 0 < timeout < 1e9:
            raise ValueError("`timeout` must be a positive number of seconds.")
        if background:
            return self._start(command, timeout)
        finished = await self._sandbox.shell(command, timeout=timeout)
        if finished.exit_code == 0:
            return ToolResult(True, finished.output or "(no output)")
        ending = f"Timed out after {timeout} s" if finished.timed_out else f"Exit code {finished.exit_code}"
        return ToolResult(False, f"{finished.output.rstrip()}\n{ending}".lstrip("\n"))

    def _start(self, command: str, timeout: float | None) -> ToolResult:
        name = f"b{os.urandom(4).hex()}"
        policy = self._sandbox.policy
        path = f"{policy.inside(policy.tmp)}/{name}.output"
        files.write(self._sandbox, path, "")
        redirected = f"exec bash -c {shlex.quote(command)} >{shlex.quote(path)} 2>&1"
        self._background[name] = asyncio.create_task(self._follow(name, path, redirected, timeout))
        self._emit(BackgroundChanged(running=tuple(self._background)))
        return ToolResult(
            True,
            f"Running in the background with ID {name}. You will be notified when it ends. "
            f"Its output is being written to: {path}",
        )

    async def _follow(self, name: str, path: str, command: str, timeout: float | None) -> None:
        try:
            code = (await self._sandbox.shell(command, timeout=timeout)).exit_code
            status, ending = "failed" if code else "completed", f"ended with exit code {code}"
        except (Fault, OSError) as error:
            status, ending = "failed", f"could not be run ({error})"
        del self._background[name]
        # In this order, or the host would see an idle agent with nothing outstanding, and settle.
        self._notify(_NOTIFICATION.format(id=name, path=path, status=status, ending=ending))
        self._emit(BackgroundChanged(running=tuple(self._background)))
