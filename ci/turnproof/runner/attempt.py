"""One attempt: draw, furnish, play, inspect, grade, record."""

import asyncio
import traceback
from contextlib import AsyncExitStack, closing
from pathlib import Path
from tempfile import TemporaryDirectory

from turnproof.agents.driver import Launch
from turnproof.agents.policy import Policy
from turnproof.errors import Fault, UsageError
from turnproof.evidence.folder import AttemptEvidence, temporary_prefix
from turnproof.host.protocol import ThreadSpec, Validation
from turnproof.models.endpoint import Endpoint
from turnproof.prompts import render
from turnproof.runner.cast import Cast
from turnproof.runner.furnishing import furnish
from turnproof.runner.gates import Gates
from turnproof.runner.grading import grade
from turnproof.runner.inspection import Inspection
from turnproof.runner.plan import Job
from turnproof.runner.recorder import Recorder
from turnproof.runner.referee import Referee
from turnproof.runner.stage import Stage
from turnproof.runner.supply import Supply
from turnproof.scenario.binding import bind, draw
from turnproof.scenario.schema import Scenario
from turnproof.trace import AttemptStarted, Event, Faulted, ModelRequested, Noted, Prompted
from turnproof.verdict import Verdict

_ON_LOGIN = "On the agent's own login: prompt checks read what its driver was given."


class Attempt:
    def __init__(self, job: Job, supply: Supply, evidence: AttemptEvidence) -> None:
        self.recorder = Recorder(evidence)
        self._job = job
        self._supply = supply
        self._evidence = evidence
        self._drawn: Scenario | None = None
        self._cast = Cast(job, supply)
        self.secrets = self._cast.secrets
        self._gates = Gates(job.file.scenario.gates, self.recorder, failing=job.fail_gate)
        self.recorder.observers += [self.secrets.observe, self._keep_secrets, self._cast.account]

    async def run(self) -> Verdict:
        """Whatever happens there is a verdict. If this is cancelled, it is `interrupted`."""
        try:
            async with AsyncExitStack() as stack:
                await self._conduct(stack)
        except (Exception, asyncio.CancelledError) as error:
            fault = self._as_fault(error)
            self.recorder.add(Faulted(cause=fault.cause, message=str(fault)))
        return self._record(self._grade())

    async def _conduct(self, stack: AsyncExitStack) -> None:
        scenario, contract = self._draw(await stack.enter_async_context(self._gates.serving()))
        self._cast.require_able()
        prefix = temporary_prefix(self._evidence.path.parent)
        root = TemporaryDirectory(prefix=prefix, ignore_cleanup_errors=True)
        # Removing a large workspace would hold up every other attempt.
        stack.push_async_callback(lambda: asyncio.shield(asyncio.to_thread(root.cleanup)))
        policy = self._policy(scenario, Path(root.name).resolve())
        await furnish(scenario, policy, self._job.timeout)
        inspection = stack.enter_context(closing(Inspection(scenario, policy, self.recorder)))
        try:
            await self._play(scenario, contract, policy, inspection)
        finally:
            self._gates.watching = False
            inspection.observe_files()
            self._evidence.keep_workspace(policy.workspace)
        await inspection.run_commands()

    def _draw(self, gate_urls: dict[str, str]) -> tuple[Scenario, str]:
        """The scenario with this attempt's own values, and its contract."""
        values = draw(self._job.file.scenario, {"contract": render.text("contract"), **gate_urls})
        self._drawn = scenario = bind(self._job.file.scenario, values)
        self.secrets.declare(scenario)
        self.recorder.add(AttemptStarted(values=values))
        self._gates.answers = scenario.gates
        return scenario, values["contract"]

    def _policy(self, scenario: Scenario, root: Path) -> Policy:
        return Policy(
            root=root,
            readable=scenario.readable,
            ports=self._gates.ports,
            network=scenario.network or self._cast.on_login,
            confined=not self._supply.options.no_sandbox,
        ).for_agent(self._job.agent)

    async def _play(self, scenario: Scenario, contract: str, policy: Policy, inspection: Inspection) -> None:
        referee = Referee(self.recorder, self._job.timeout)
        stage = Stage(scenario, self.recorder, referee, self._evidence)

        async def between_steps(request: ModelRequested) -> None:
            self._cast.require_budget(request.role)
            inspection.look(request.thread)
            await stage.hold(request)

        if self._cast.on_login:
            self.recorder.observers.append(inspection.look_after_tools)
            self.recorder.add(Noted(text=_ON_LOGIN))
        deadline = referee.deadline + 1  # The referee, not the endpoint, says whose fault that is.
        endpoint = Endpoint(
            self.recorder.add, before=between_steps, max_steps=scenario.max_steps, deadline=deadline
        )
        async with endpoint:
            if self._cast.needs_socket:
                await endpoint.listen()
            spec = self._spec(scenario, policy, endpoint)
            await stage.play(spec, contract, endpoint.connect, self._supply.environment_for)

    def _spec(self, scenario: Scenario, policy: Policy, endpoint: Endpoint) -> ThreadSpec:
        launch = Launch(
            agent=self._job.agent,
            model=self._cast.agents_model(endpoint, scenario.script),
            policy=policy,
            tools=scenario.tools,
            host_tools=scenario.offered_by_host,
            logs=self._evidence.path,
        )
        if scenario.criteria is None:
            return ThreadSpec(launch=launch)
        validation = Validation(
            criteria=scenario.criteria,
            judge=self._cast.route(endpoint, "judge", scenario.judge_script),
            max_attempts=scenario.validation_attempts,
            on_exhausted=scenario.on_exhausted,
            history=self._supply.settings.judge_history,
        )
        return ThreadSpec(launch=launch, validation=validation)

    def _grade(self) -> Verdict:
        try:
            verdict = grade(self._job.planned, self._job.file, self.recorder.trace(), self._drawn)
        except Exception as error:
            verdict = Verdict.error(self._job.planned, "harness", str(self._as_fault(error)))
        return verdict.model_copy(update={"cost": self._cast.cost, "evidence_dir": str(self._evidence.path)})

    def _record(self, verdict: Verdict) -> Verdict:
        prompts = (event.text for event in self.recorder.events if isinstance(event, Prompted))
        self._evidence.write("prompt.txt", next(prompts, ""))
        try:
            self._evidence.close(verdict)
        except Fault as fault:
            # A failure stands. A pass does not, without its evidence.
            if verdict.status != "passed":
                return verdict.model_copy(update={"notes": (*verdict.notes, str(fault))})
            return verdict.model_copy(update={"status": "error", "cause": fault.cause, "message": str(fault)})
        return verdict

    def _keep_secrets(self, _: Event) -> None:
        """As they become known, so that a killed attempt's evidence can be shown too."""
        self._evidence.keep_secrets(self.secrets.values, self.secrets.patterns, self._job.agent.pass_env)

    def _as_fault(self, error: BaseException) -> Fault:
        match error:
            case Fault():
                return error
            case asyncio.CancelledError():
                return Fault("interrupted", "The invocation was stopped before this attempt had finished.")
            case UsageError() | OSError():
                return Fault("harness", str(error))
        self._evidence.write("traceback.txt", "".join(traceback.format_exception(error)))
        return Fault("harness", f"turnproof met an unexpected error: {error!r}. The evidence has more.")
