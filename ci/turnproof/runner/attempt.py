"""One attempt, as a list of steps: draw, prepare, launch, play, observe, grade, record."""

import asyncio
import traceback
from collections.abc import Mapping
from contextlib import AsyncExitStack
from pathlib import Path

from turnproof.checks.grading import grade
from turnproof.checks.transcript import Transcript
from turnproof.errors import Fault, UsageError
from turnproof.evidence.folder import AttemptEvidence, temporary_prefix
from turnproof.models.endpoint import Endpoint
from turnproof.runner.deadline import Deadline
from turnproof.runner.hosts import host_for
from turnproof.runner.http_gates import HttpGates
from turnproof.runner.interventions import Interventions
from turnproof.runner.plan import Job
from turnproof.runner.play import play
from turnproof.runner.recorder import Recorder
from turnproof.runner.result import AttemptResult
from turnproof.runner.routing import Routing
from turnproof.runner.steps import StepBoundary
from turnproof.sandbox.factory import open_sandbox
from turnproof.sandbox.policy import Policy
from turnproof.sandbox.protocol import Sandbox
from turnproof.scenario.schema import Scenario
from turnproof.threads import in_thread
from turnproof.trace import AttemptStarted, Faulted, Prompted
from turnproof.verdict import Verdict
from turnproof.workspace.observe import Observer
from turnproof.workspace.prepare import attempt_folder, prepare


async def run_attempt(job: Job, routing: Routing, recorder: Recorder) -> AttemptResult:
    """Whatever happens, there is a verdict. If this is cancelled, its cause is `interrupted`."""
    scenario, evidence = job.file.scenario, recorder.evidence
    try:
        async with AsyncExitStack() as stack:
            gates = stack.enter_context(HttpGates(scenario.gates, failing=job.fail_gate))
            scenario, contract = _draw(job, gates.urls, recorder)
            routing.require_able()

            root = await stack.enter_async_context(attempt_folder(temporary_prefix(evidence.path.parent)))
            sandbox = await stack.enter_async_context(open_sandbox(_policy(job, scenario, root, gates.ports)))
            await prepare(scenario, sandbox, job.timeout)
            observer = await stack.enter_async_context(
                Observer(scenario.needed, scenario.ignore, sandbox, recorder.add)
            )

            try:
                async with gates.serve(scenario.gates, recorder):
                    await _launch_and_play(job, scenario, contract, sandbox, observer, routing, recorder)
            finally:
                await observer.read_files()
                await in_thread(evidence.keep_workspace, sandbox.policy.workspace)
            async with gates.serve(scenario.gates):
                await observer.run_commands(Transcript(recorder.trace(), scenario.results))
    except (Exception, asyncio.CancelledError) as error:
        fault = _as_fault(error, evidence)
        recorder.add(Faulted(cause=fault.cause, message=str(fault)))

    try:
        verdict = await in_thread(_grade, job, scenario, routing, recorder)
    except asyncio.CancelledError:  # The attempt itself is over, so it keeps its verdict.
        verdict = _grade(job, scenario, routing, recorder)
    return _record(verdict, recorder)


def _draw(job: Job, gate_urls: Mapping[str, str], recorder: Recorder) -> tuple[Scenario, str]:
    """The scenario with this attempt's own values, and its execution contract."""
    values = job.file.draw(gate_urls)
    scenario = job.file.bind(values)
    recorder.add_secrets(scenario.all_secrets)
    recorder.add(AttemptStarted(values=values))
    return scenario, values["contract"]


def _policy(job: Job, scenario: Scenario, root: Path, ports: tuple[int, ...]) -> Policy:
    network = scenario.network or job.on_login
    policy = Policy(
        root=root, readable=scenario.readable, ports=ports, network=network, confined=job.confined
    )
    return policy.for_agent(job.agent)


async def _launch_and_play(
    job: Job,
    scenario: Scenario,
    contract: str,
    sandbox: Sandbox,
    observer: Observer,
    routing: Routing,
    recorder: Recorder,
) -> None:
    """Returns once the agent has settled and none of its processes is left. Raises Fault otherwise."""
    deadline = Deadline(job.timeout)
    interventions = Interventions(scenario.interventions, recorder)
    boundary = StepBoundary(routing, observer, deadline, interventions)
    endpoint = Endpoint(
        routing.record, before=boundary.on_request, max_steps=scenario.max_steps, time_left=deadline.left
    )
    async with endpoint, boundary.following(recorder, on_login=job.on_login):
        spec = await routing.thread_spec(endpoint, scenario, sandbox.policy)
        async with host_for(scenario, job.agent, endpoint, recorder) as host:
            await play(scenario, spec, contract, host, interventions, deadline, recorder)


def _grade(job: Job, scenario: Scenario, routing: Routing, recorder: Recorder) -> Verdict:
    try:
        verdict = grade(job.planned, job.file.rules(scenario), recorder.trace())
    except Exception as error:
        verdict = Verdict.error(job.planned, "harness", str(_as_fault(error, recorder.evidence)))
    return verdict.model_copy(update={"cost": routing.cost, "evidence_dir": str(recorder.evidence.path)})


def _record(verdict: Verdict, recorder: Recorder) -> AttemptResult:
    """If the evidence cannot be saved, a pass becomes an error. A failure stays a failure."""
    prompts = (event.text for event in recorder.events if isinstance(event, Prompted))
    recorder.evidence.write("prompt.txt", next(prompts, ""))
    try:
        recorder.evidence.close(verdict)
    except Fault as fault:
        if verdict.status == "passed":
            verdict = verdict.model_copy(
                update={"status": "error", "cause": fault.cause, "message": str(fault)}
            )
        else:
            verdict = verdict.model_copy(update={"notes": (*verdict.notes, str(fault))})
    return AttemptResult(verdict, recorder.trace(), recorder.all_secrets())


def _as_fault(error: BaseException, evidence: AttemptEvidence) -> Fault:
    match error:
        case Fault():
            return error
        case asyncio.CancelledError():
            return Fault("interrupted", "The invocation was stopped before this attempt had finished.")
        case UsageError() | OSError():
            return Fault("harness", str(error))
    evidence.write("traceback.txt", "".join(traceback.format_exception(error)))
    return Fault("harness", f"turnproof met an unexpected error: {error!r}. The evidence has more.")
