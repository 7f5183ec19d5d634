"""Puts what the workspace shows into the trace: changes as they happen, then files, commands and probes."""

import math
import time

from turnproof.agents.policy import Policy
from turnproof.agents.sandbox import Sandbox
from turnproof.checks.effects import Command, File
from turnproof.checks.transcript import Transcript
from turnproof.checks.validation import Validates, command_of
from turnproof.runner import probe
from turnproof.runner.recorder import Recorder
from turnproof.runner.workspace import State, Workspace
from turnproof.scenario.schema import Scenario
from turnproof.text import clean
from turnproof.trace import CommandRan, Event, FileObserved, Probed, ToolReturned, WorkspaceChanged


class Inspection:
    def __init__(self, scenario: Scenario, policy: Policy, recorder: Recorder) -> None:
        self._scenario = scenario
        self._checks = scenario.checks.values()
        self._policy = policy
        self._recorder = recorder
        named = [path for check in self._checks for path in check.paths]
        self._workspace = Workspace(policy.workspace, named, scenario.ignore)
        self._states: dict[float, State] = {-math.inf: self._workspace.state}

    def close(self) -> None:
        self._workspace.close()

    def look(self, thread: str = "") -> None:
        before = self._workspace.state
        if paths := self._workspace.look():
            self._recorder.add(WorkspaceChanged(thread=thread, paths=tuple(map(clean, paths))))
        if self._workspace.state != before:  # A new folder is no event, but a command may need it.
            self._states[time.monotonic()] = self._workspace.state

    def look_after_tools(self, event: Event) -> None:
        """For an agent whose requests do not pass the endpoint, and so do not mark its steps."""
        if isinstance(event, ToolReturned):
            self.look(event.thread)

    def observe_files(self) -> None:
        self.look()
        for path in dict.fromkeys(check.file for check in self._checks if isinstance(check, File)):
            content = self._workspace.content(path)
            self._recorder.add(
                FileObserved(path=path, text=None if content is None else content.decode(errors="replace"))
            )

    async def run_commands(self) -> None:
        """The scenario's own commands, and then the probes. Both may disturb the workspace."""
        final = self._workspace.state
        transcript = Transcript(self._recorder.trace(), self._scenario.results)
        async with Sandbox(self._policy) as sandbox:
            for command in dict.fromkeys(
                check.command for check in self._checks if isinstance(check, Command)
            ):
                self._workspace.restore(final)
                done = await sandbox.shell(command, timeout=probe.SECONDS)
                await sandbox.sweep()
                self._recorder.add(CommandRan(command=command, exit_code=done.exit_code, output=done.output))
            for check in self._checks:
                if isinstance(check, Validates):
                    await self._probe(check, transcript, sandbox)

    async def _probe(self, check: Validates, transcript: Transcript, sandbox: Sandbox) -> None:
        for call in check.candidates(transcript):
            began = next(moment.event.at for moment in transcript.moments if moment.step == call.step)
            state = self._states[max(at for at in self._states if at < began)]
            command, path = command_of(call), check.validates
            reason = await probe.Probe(path, state, self._workspace, sandbox).objection(command, check.using)
            self._recorder.add(
                Probed(
                    step=call.step, command=command, path=path, notices=reason is None, reason=reason or ""
                )
            )
            if reason is None:
                return
