"""Plays a scenario's tasks, prompt and interventions on a host: in this process, or a real server."""

import asyncio
import re
import signal
from collections.abc import Callable, Mapping
from contextlib import AsyncExitStack
from typing import TYPE_CHECKING

from turnproof.errors import Fault
from turnproof.evidence.folder import AttemptEvidence
from turnproof.host.core import Host
from turnproof.host.protocol import HostApi, Projection, ThreadSpec
from turnproof.host.threads import Connect
from turnproof.runner.recorder import Recorder
from turnproof.runner.referee import Referee
from turnproof.scenario.schema import Intervention, Scenario
from turnproof.settings import AgentSettings
from turnproof.trace import ROOT, Intervened, ModelRequested, Projected

if TYPE_CHECKING:
    from turnproof.runner.server import Server

OTHER_OWNER = "another-worker"
LIVE_LEASE = 24 * 3600


class Stage:
    def __init__(
        self, scenario: Scenario, recorder: Recorder, referee: Referee, evidence: AttemptEvidence
    ) -> None:
        self._scenario = scenario
        self._recorder = recorder
        self._referee = referee
        self._evidence = evidence
        self._host: Host | None = None
        self._server: Server | None = None
        self._held = {
            index: asyncio.Event() for index, plot in enumerate(scenario.interventions) if plot.hold
        }
        self._intervening = asyncio.Lock()

    async def hold(self, request: ModelRequested) -> None:
        """Never returns for a request that an intervention waits for: its agent is about to end."""
        for index, held in self._held.items():
            pattern = str(self._scenario.interventions[index].hold)
            if not held.is_set() and any(
                re.search(pattern, text) for text in request.prompts + request.results
            ):
                held.set()
                await asyncio.Future()

    async def play(
        self,
        spec: ThreadSpec,
        contract: str,
        connect: Connect,
        environment: Callable[[AgentSettings], Mapping[str, str]],
    ) -> None:
        """Returns once the agent has settled and none of its processes is left. Raises Fault otherwise."""
        async with AsyncExitStack() as stack:
            if self._scenario.server:
                from turnproof.runner.server import Server

                self._server = Server(
                    self._evidence.path, environment(spec.launch.agent), self._recorder, self._referee.stop
                )
                await (await stack.enter_async_context(self._server)).start()
            else:
                host = Host(
                    self._evidence.path / "host.db",
                    connect=connect,
                    durable=False,
                    observe=self._recorder.add,
                )
                self._host = await stack.enter_async_context(host)
            for index, intervention in enumerate(self._scenario.interventions):
                stack.callback(asyncio.create_task(self._intervene(index, intervention)).cancel)
            await self._begin(spec, contract)
            try:
                await self._referee.settled(self._scenario.quiet)
            finally:
                if self._host:
                    self._evidence.write("projection.json", (await self._host.projection()).model_dump_json())
            if self._server:
                async with self._intervening:
                    await self._restart(self._server)

    @property
    def _api(self) -> HostApi:
        api = self._server.api if self._server else self._host
        assert api
        return api

    async def _begin(self, spec: ThreadSpec, contract: str) -> None:
        scenario, host = self._scenario, self._api
        for task in scenario.tasks:
            id = await host.create_task(task.subject, task.description, depends_on=task.depends_on)
            if task.held:
                claim_id = await host.claim_task(
                    id, owner=OTHER_OWNER, lease=0 if task.held == "expired" else LIVE_LEASE
                )
                if task.held == "completed":
                    await host.complete_task(id, claim_id)
        if scenario.goal is not None:
            await host.create_worker(spec, str(scenario.goal), wakes=scenario.wakes, contract=contract)
        else:
            await host.launch(spec, str(scenario.prompt))

    async def _intervene(self, index: int, intervention: Intervention) -> None:
        if index in self._held:
            await self._held[index].wait()
        await self._recorder.until(lambda: self._recorder.has_seen(intervention.after))
        try:
            async with self._intervening:
                self._recorder.add(Intervened(action=intervention.do))
                if intervention.do == "cancel":
                    await self._api.cancel(ROOT)
                elif self._server:
                    await self._server.restart(signal.SIGKILL)
                elif self._host:
                    await self._host.kill_agent(ROOT)
        except Exception as error:
            self._referee.stop(Fault("harness", f"The intervention {intervention.do} failed: {error}"))

    async def _restart(self, server: "Server") -> None:
        """What was settled must stay so. A new run would show in the second projection."""
        self._project(await server.projection(), restarted=False)
        self._recorder.add(Intervened(action="restart-host"))
        await server.restart(signal.SIGTERM)
        self._project(await server.projection(), restarted=True)

    def _project(self, projection: Projection, *, restarted: bool) -> None:
        name = "projection-after-restart.json" if restarted else "projection.json"
        self._evidence.write(name, projection.model_dump_json())
        for id, thread in projection.threads.items():
            kinds = [item.kind for item in thread.items]
            event = Projected(
                thread=id,
                restarted=restarted,
                runs=tuple(run.outcome or "open" for run in thread.runs),
                user_messages=kinds.count("user-message"),
                notifications=kinds.count("notification"),
                acknowledged=list(thread.deliveries.values()).count("acknowledged"),
                background=len(thread.background),
            )
            self._recorder.add(event)
