"""One attempt, as a list of steps: draw, prepare, launch, play, observe, grade, record."""

import asyncio
import traceback
from collections.abc import Mapping
from contextlib import AsyncExitStack
from functools import partial
from itertools import chain
from pathlib import Path

from turnproof.agents import registry
from turnproof.checks.grading import grade
from turnproof.checks.transcript import Transcript
from turnproof.errors import Fault, UsageError
from turnproof.evidence.folder import AttemptEvidence
from turnproof.redaction.assignments import to_publish
from turnproof.runner.fake_commands import uncovered, with_fakes
from turnproof.runner.http_gates import HttpGates
from turnproof.runner.launch import launched
from turnproof.runner.plan import Job
from turnproof.runner.play import play
from turnproof.runner.recorder import Recorder
from turnproof.runner.result import AttemptResult
from turnproof.runner.routing import Routing
from turnproof.runner.start_caches import StartCaches
from turnproof.sandbox import namespaces
from turnproof.sandbox.policy import Policy
from turnproof.scenario.schema import Scenario
from turnproof.threads import in_thread
from turnproof.trace import AttemptStarted, Faulted, Noted, Prompted, values_of
from turnproof.verdict import Verdict
from turnproof.workspace.bases import Bases
from turnproof.workspace.observe import Observer
from turnproof.workspace.prepare import open_workspace


async def run_attempt(
    job: Job, folder: Path, bases: Bases, caches: StartCaches, routing: Routing, recorder: Recorder
) -> AttemptResult:
    """Whatever happens, there is a verdict. If this is cancelled, its cause is `interrupted`."""
    scenario = job.file.scenario
    try:
        async with AsyncExitStack() as stack:
            gates = stack.enter_context(HttpGates(scenario.gates, failing=job.fail_gate))
            scenario, contract = _draw(job, gates.urls, recorder)
            routing.require_able()

            policy = _policy(job, scenario, folder, gates.ports, recorder)
            workspace = await stack.enter_async_context(
                open_workspace(scenario, job.arm_files, bases.get(job.recipe), policy, job.timeout)
            )
            workspace, policy = await stack.enter_async_context(
                with_fakes(workspace, scenario.fake_commands, recorder)
            )
            await caches.copy(job.agent, policy.tmp)
            rewritten = getattr(registry.driver_for(job.agent.driver), "rewritten_at_start", ())
            observer = await stack.enter_async_context(Observer(scenario, workspace, recorder.add, rewritten))
            await stack.enter_async_context(gates.serve(scenario.gates, recorder))

            try:
                async with launched(job, scenario, policy, observer, routing, recorder) as agent:
                    await play(scenario, contract, agent, observer, recorder)
                    routing.require_asked()
                    gates.stop_holding()
                    with recorder.ignoring_agent():
                        await observer.run_commands()
            finally:
                await observer.read_files()
                files = chain(observer.changed(), observer.other_files())
                await in_thread(
                    recorder.evidence.keep_workspace,
                    policy.workspace,
                    files,
                    observer.diffs(),
                )
            if observer.has_probes and not await _is_caught(job, scenario, routing, recorder):
                redrawn = partial(job.file.redraw, values_of(recorder.events))
                await observer.probe(Transcript(recorder.trace(), scenario.results), redrawn, job.timeout)
        await routing.rate(scenario)
    except (Exception, asyncio.CancelledError) as error:
        fault = _as_fault(error, recorder.evidence)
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
    if own := getattr(registry.driver_for(job.agent.driver), "housekeeping", ()):
        scenario = scenario.model_copy(update={"ignore": (*scenario.ignore, *own)})
    recorder.results = scenario.results
    recorder.waits = {number for number, turn in enumerate(scenario.turns, 1) if turn.wait}
    recorder.add_secrets(scenario.all_secrets)
    fakes = tuple(scenario.fake_commands)
    recorder.add(AttemptStarted(values=values, fakes=fakes, uncovered=uncovered(fakes, job)))
    return scenario, values["contract"]


def _policy(job: Job, scenario: Scenario, root: Path, ports: tuple[int, ...], recorder: Recorder) -> Policy:
    if job.confined and (shortfall := namespaces.shortfall()):
        recorder.add(Noted(text=shortfall))
    own_root = job.confined and namespaces.available()
    policy = Policy(
        root=root,
        readable=scenario.readable,
        hidden=scenario.hidden,
        ports=ports,
        network=scenario.network or job.on_login,
        confined=job.confined,
        fixed_root=own_root,
        address=root.with_suffix(".socket") if own_root and scenario.server else None,
    )
    return policy.for_agent(job.agent)


async def _is_caught(job: Job, scenario: Scenario, routing: Routing, recorder: Recorder) -> bool:
    return job.is_caught is not None and job.is_caught(
        await in_thread(_grade, job, scenario, routing, recorder)
    )


def _grade(job: Job, scenario: Scenario, routing: Routing, recorder: Recorder) -> Verdict:
    try:
        verdict = grade(job.planned, job.file.rules(scenario), recorder.trace())
    except Exception as error:
        verdict = Verdict.error(job.planned, "harness", str(_as_fault(error, recorder.evidence)))
    known = {"cost": routing.cost, "servers": routing.servers, "evidence_dir": str(recorder.evidence.path)}
    return verdict.model_copy(update=known)


def _record(verdict: Verdict, recorder: Recorder) -> AttemptResult:
    """If the evidence cannot be saved, a pass becomes an error. A failure stays a failure."""
    prompts = (event.text for event in recorder.events if isinstance(event, Prompted))
    recorder.evidence.write("prompt.txt", next(prompts, ""))
    trace = recorder.trace()
    secrets = to_publish(trace, recorder.all_secrets())
    try:
        recorder.evidence.close(verdict)
    except Fault as fault:
        if verdict.status == "passed":
            verdict = verdict.model_copy(
                update={"status": "error", "cause": fault.cause, "message": str(fault)}
            )
        else:
            verdict = verdict.model_copy(update={"notes": (*verdict.notes, str(fault))})
        return AttemptResult(verdict, trace, secrets, unsaved=str(fault))
    return AttemptResult(verdict, trace, secrets)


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
