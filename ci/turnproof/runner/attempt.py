"""One attempt: prepare, launch, drive, inspect, grade, record."""

import asyncio
import os
import traceback
from contextlib import AsyncExitStack, closing
from pathlib import Path
from tempfile import TemporaryDirectory

from turnproof.agents import registry
from turnproof.agents.driver import Launch, Login
from turnproof.agents.policy import Policy
from turnproof.errors import Fault, UsageError
from turnproof.evidence.folder import AttemptEvidence
from turnproof.host.protocol import ThreadSpec, Validation
from turnproof.models.conversation import Route
from turnproof.models.endpoint import Endpoint
from turnproof.models.names import SCRIPTED
from turnproof.models.script import Script
from turnproof.prompts import render
from turnproof.runner.furnishing import furnish
from turnproof.runner.gates import Gates
from turnproof.runner.grading import grade
from turnproof.runner.inspection import Inspection
from turnproof.runner.plan import Job
from turnproof.runner.recorder import Recorder
from turnproof.runner.referee import Referee
from turnproof.runner.secrets import Secrets
from turnproof.runner.stage import Stage
from turnproof.runner.supply import Supply
from turnproof.scenario.binding import bind, draw
from turnproof.scenario.schema import Scenario
from turnproof.trace import (
    AttemptStarted,
    Event,
    Faulted,
    ModelFailed,
    ModelRequested,
    ModelResponded,
    Noted,
    Prompted,
    Role,
    ToolReturned,
)
from turnproof.verdict import Verdict


class Attempt:
    def __init__(self, job: Job, supply: Supply, evidence: AttemptEvidence) -> None:
        self.recorder = Recorder(evidence)
        self.secrets = Secrets(job.file.scenario, job.agent)
        self._job = job
        self._supply = supply
        self._evidence = evidence
        self._driver = registry.driver_for(job.agent.driver)
        self._login = supply.uses_login(job)
        self._cost: float | None = None if self._login else 0
        self.recorder.observers += [self.secrets.observe, self._account]

    async def run(self) -> Verdict:
        """Whatever happens there is a verdict. If this is cancelled, it is `interrupted`."""
        try:
            async with AsyncExitStack() as stack:
                await self._conduct(stack)
        except asyncio.CancelledError:
            self._end(Fault("interrupted", "The invocation was stopped before this attempt had finished."))
        except Fault as fault:
            self._end(fault)
        except (UsageError, OSError) as error:
            self._end(Fault("harness", str(error)))
        except Exception as error:
            self._end(self._unexpected(error))
        return self._record()

    async def _conduct(self, stack: AsyncExitStack) -> None:
        job, recorder = self._job, self.recorder
        gates = Gates(job.file.scenario.gates, recorder, failing=job.fail_gate)
        given = {"contract": render.text("contract"), **await stack.enter_async_context(gates.serving())}
        values = draw(job.file.scenario, given)
        scenario = bind(job.file.scenario, values)
        recorder.add(AttemptStarted(values=values))
        self.secrets.values.update(scenario.secrets.values)
        if self.secrets.values or self.secrets.patterns or job.agent.pass_env:
            self._keep_secrets()  # A killed attempt's evidence can be shown too.
        gates.answers = scenario.gates
        self._require_what_it_needs(scenario)

        root = Path(
            stack.enter_context(TemporaryDirectory(prefix="turnproof-", ignore_cleanup_errors=True))
        ).resolve()
        policy = self._policy(scenario, root, gates.ports)
        await furnish(scenario, policy, job.timeout)
        inspection = stack.enter_context(closing(Inspection(scenario, policy, recorder)))
        try:
            await self._drive(scenario, values["contract"], policy, inspection)
        finally:
            gates.watching = False
            inspection.observe_files()
            self._evidence.keep_workspace(policy.workspace)
        await inspection.run_commands()

    def _require_what_it_needs(self, scenario: Scenario) -> None:
        """All of this is found before any tokens are spent."""
        job = self._job
        needs = {*scenario.needs, *(["login"] if self._login else [])}
        if lacking := sorted(needs - self._driver.capabilities):
            raise Fault(
                "unsupported",
                f"This needs an agent that can do: {', '.join(lacking)}. {job.planned.agent} cannot.",
            )
        if self._login and any(intervention.hold for intervention in scenario.interventions):
            raise Fault(
                "unsupported", "This scenario holds a model request, and --use-login bypasses the endpoint."
            )
        if job.judge not in (None, SCRIPTED):
            self._supply.provider(str(job.judge))
        dialect = None if job.model == SCRIPTED or self._login else self._supply.provider(job.model).dialect
        if dialect and dialect not in self._driver.dialects:
            spoken = " or ".join(self._driver.dialects)
            raise Fault(
                "unsupported", f"{job.model} speaks {dialect}, and {job.planned.agent} only {spoken}."
            )
        registry.locate(job.agent)
        if not job.planned.rehearsal:
            self._supply.require_budget()

    def _policy(self, scenario: Scenario, root: Path, ports: tuple[int, ...]) -> Policy:
        return Policy(
            root=root,
            readable=scenario.readable,
            ports=ports,
            network=scenario.network or self._login,
            confined=not self._supply.options.no_sandbox,
            env=self._job.agent.env,
            pass_env=self._job.agent.pass_env,
        )

    async def _drive(self, scenario: Scenario, contract: str, policy: Policy, inspection: Inspection) -> None:
        referee = Referee(self.recorder, self._job.timeout)
        stage = Stage(scenario, self.recorder, referee, self._evidence.path)

        async def between_steps(request: ModelRequested) -> None:
            if self._model_of(request.role) != SCRIPTED:
                self._supply.require_budget()
            inspection.look(request.thread)
            await stage.hold(request)

        def after_tools(event: Event) -> None:
            if isinstance(event, ToolReturned):
                inspection.look(event.thread)

        if self._login:
            self.recorder.observers.append(after_tools)
            self.recorder.add(
                Noted(text="On the agent's own login: prompt checks read what its driver was given.")
            )
        # The endpoint's deadline comes later: the referee says whose fault it is.
        endpoint = Endpoint(
            self.recorder.add,
            before=between_steps,
            max_steps=scenario.max_steps,
            deadline=referee.deadline + 1,
        )
        try:
            async with endpoint:
                if scenario.server or self._driver.program or self._job.agent.command:
                    await endpoint.listen()
                await stage.play(
                    self._spec(scenario, policy, endpoint), contract, endpoint.connect, self._environment
                )
        finally:
            for name, projection in stage.projections.items():
                self._evidence.write(f"{name}.json", projection.model_dump_json())

    def _spec(self, scenario: Scenario, policy: Policy, endpoint: Endpoint) -> ThreadSpec:
        job = self._job
        launch = Launch(
            agent=job.agent,
            model=Login(model=job.model) if self._login else self._route(endpoint, "agent", scenario.script),
            policy=policy,
            tools=scenario.tools,
            host_tools=scenario.offered_by_host,
            logs=self._evidence.path,
        )
        if scenario.criteria is None:
            return ThreadSpec(launch=launch)
        validation = Validation(
            criteria=scenario.criteria,
            judge=self._route(endpoint, "judge", scenario.judge_script),
            max_attempts=scenario.validation_attempts,
            on_exhausted=scenario.on_exhausted,
            history=self._supply.settings.judge_history,
        )
        return ThreadSpec(launch=launch, validation=validation)

    def _route(self, endpoint: Endpoint, role: Role, script: Script | None) -> Route:
        model = self._model_of(role)
        route = endpoint.route(
            script if script and model == SCRIPTED else self._supply.provider(model),
            dialect=self._driver.dialects[0],
            role=role,
            servers=self._job.agent.mcp_servers,
            redact=self._redact if role == "judge" else None,
        )
        self.secrets.values.add(route.token)
        return route

    def _redact(self, text: str) -> str:
        return self.secrets.redactor(self._supply.redactor)(text)

    def _environment(self) -> dict[str, str]:
        """The server gets no secret but those that its agent is meant to have."""
        withheld = self._supply.secret_variables.keys() - set(self._job.agent.pass_env)
        return {name: value for name, value in os.environ.items() if name not in withheld}

    def _model_of(self, role: Role) -> str:
        return self._job.judge if role == "judge" and self._job.judge else self._job.model

    def _account(self, event: Event) -> None:
        match event:
            case ModelResponded():
                cost = self._supply.spend(self._model_of(event.role), event.usage)
                self._cost = None if cost is None or self._cost is None else self._cost + cost
            case ModelFailed(cause="auth", final=True):
                self._supply.refused(self._model_of(event.role), event.message)

    def _keep_secrets(self) -> None:
        self._evidence.keep_secrets(self.secrets.values, self.secrets.patterns, self._job.agent.pass_env)

    def _unexpected(self, error: Exception) -> Fault:
        self._evidence.write("traceback.txt", traceback.format_exc())
        return Fault(
            "harness", f"turnproof met an unexpected error: {error!r}. The evidence has the traceback."
        )

    def _end(self, fault: Fault) -> None:
        self.recorder.add(Faulted(cause=fault.cause, message=str(fault)))

    def _record(self) -> Verdict:
        job, evidence, trace = self._job, self._evidence, self.recorder.trace()
        if self._login and "login" in self._driver.capabilities:
            from turnproof.agents import login

            self.secrets.values.update(login.secrets(job.agent, job.model))
        try:
            verdict = grade(job.planned, job.file, trace)
        except Exception as error:
            verdict = Verdict.error(job.planned, "harness", str(self._unexpected(error)))
        verdict = verdict.model_copy(update={"cost": self._cost, "evidence_dir": str(evidence.path)})
        evidence.write("prompt.txt", next((event.text for event in trace if isinstance(event, Prompted)), ""))
        self._keep_secrets()
        try:
            evidence.close(verdict)
        except Fault as fault:
            # A failure stands. A pass does not, without its evidence.
            lost = {"status": "error", "cause": fault.cause, "message": str(fault)}
            return verdict.model_copy(
                update=lost if verdict.status == "passed" else {"notes": (*verdict.notes, str(fault))}
            )
        return verdict
