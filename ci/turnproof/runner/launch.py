"""Opens the endpoint and its routes, and starts a host, for the length of a block."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

from turnproof.host.protocol import ThreadSpec
from turnproof.models.endpoint import Endpoint
from turnproof.runner.deadline import Deadline
from turnproof.runner.hosts import AttemptHost, host_for
from turnproof.runner.interventions import Interventions
from turnproof.runner.plan import Job
from turnproof.runner.recorder import Recorder
from turnproof.runner.routing import Routing
from turnproof.runner.steps import StepBoundary
from turnproof.sandbox.policy import Policy
from turnproof.scenario.schema import Scenario
from turnproof.workspace.observe import Observer


@dataclass(frozen=True)
class Launched:
    """A running host, the spec of the thread to start on it, and what can cut that thread short."""

    host: AttemptHost
    spec: ThreadSpec
    interventions: Interventions
    deadline: Deadline


@asynccontextmanager
async def launched(
    job: Job, scenario: Scenario, policy: Policy, observer: Observer, routing: Routing, recorder: Recorder
) -> AsyncIterator[Launched]:
    """Leaving the block ends the agent and every process that it started."""
    deadline = Deadline(job.timeout)
    interventions = Interventions(scenario.interventions, recorder)
    boundary = StepBoundary(routing, observer, deadline, interventions, recorder)
    endpoint = Endpoint(
        routing.record,
        before=boundary.on_request,
        max_steps=scenario.max_steps,
        time_left=deadline.left,
        cue=recorder.cue,
    )
    async with endpoint, boundary.following(on_login=job.on_login):
        spec = await routing.thread_spec(endpoint, scenario, policy)
        async with host_for(scenario, job.agent, endpoint, recorder) as host:
            yield Launched(host, spec, interventions, deadline)
