"""Which model plays the agent and the judge in one attempt, how each is reached, and what they cost."""

import asyncio
import time

from turnproof.agents import registry
from turnproof.agents.driver import Launch, Login
from turnproof.agents.process import login
from turnproof.checks.needs import Rating, Spending
from turnproof.checks.transcript import Transcript
from turnproof.errors import Fault
from turnproof.host.assembly import RoutedAgent
from turnproof.host.protocol import ThreadSpec
from turnproof.models.endpoint import Endpoint
from turnproof.models.names import SCRIPTED
from turnproof.models.provider import Provider
from turnproof.models.providers import Providers
from turnproof.models.script import Script
from turnproof.redaction.collect import Secrets
from turnproof.runner.budget import Budget
from turnproof.runner.plan import Job
from turnproof.runner.rating import ratings
from turnproof.runner.recorder import Recorder
from turnproof.sandbox.policy import Policy
from turnproof.scenario.schema import Scenario
from turnproof.trace import Event, ModelRequested, ModelResponded, Noted, Role, StepStarted, values_of

_ON_LOGIN = "On the agent's own login: prompt checks read what its driver was given."


class Routing:
    """`cost` is in dollars, and None once a model with no known price has answered."""

    def __init__(self, job: Job, providers: Providers, budget: Budget, recorder: Recorder) -> None:
        self.cost: float | None = None if job.on_login else 0
        self.servers: dict[str, str] = {}
        self._job = job
        self._providers = providers
        self._budget = budget
        self._recorder = recorder
        self._driver = registry.driver_for(job.agent.driver)
        self._unconfirmed: Launch | None = None
        """The launch, until a request has shown its tools."""

    def require_able(self) -> None:
        """Raises Fault for a missing capability, key or budget, before a workspace is prepared in vain."""
        job, scenario = self._job, self._job.file.scenario
        if lacking := sorted(scenario.capabilities - self._driver.capabilities):
            raise Fault(
                "unsupported", f"{job.planned.agent} lacks a capability that is needed: {', '.join(lacking)}."
            )
        limits = [
            need for need in scenario.needed if isinstance(need, Spending) and (need.tokens or need.cost)
        ]
        if job.on_login and limits:
            raise Fault("unsupported", "`spends` counts usage at the endpoint, which a login bypasses.")
        if job.on_login and any(intervention.hold for intervention in scenario.interventions):
            raise Fault(
                "unsupported", "This scenario holds a request at the endpoint, which a login bypasses."
            )
        for model in job.relayed_models:
            self.servers[model] = self._providers.get(model).server
        if job.on_login and "login" in self._driver.capabilities:
            login.lendable(job.agent, job.model, job.timeout)
        if not job.planned.rehearsal:
            self._budget.require_unspent()

    def require_budget(self, role: Role) -> None:
        if self._model(role) != SCRIPTED:
            self._budget.require_unspent()

    async def thread_spec(self, endpoint: Endpoint, scenario: Scenario, policy: Policy) -> ThreadSpec:
        """Open the routes on the endpoint, and describe the thread that uses them."""
        job = self._job
        # Only the built-in agent, on a host in this process, can call the endpoint with no socket.
        if scenario.server or self._driver.program or job.agent.command:
            await endpoint.listen()
        routed = RoutedAgent.through(
            endpoint,
            job.agent,
            Login(model=job.model) if job.on_login else self._source(job.model, scenario.script_with_results),
            self._source(job.judge, scenario.judge_script) if job.judge and scenario.criteria else None,
            judge_history=job.judge_history,
            redact=self._redact,
        )
        self._recorder.add_secrets(routed.tokens())
        if job.on_login:
            self.collect_login()
            self._recorder.add(Noted(text=_ON_LOGIN))
        spec = routed.spec(
            policy,
            self._recorder.evidence.path,
            tools=scenario.agents_tools,
            own_tools=scenario.tools is None,
            host_tools=scenario.offered_by_host,
            criteria=scenario.criteria,
            max_attempts=scenario.validation_attempts,
            on_exhausted=scenario.on_exhausted,
            awaits_background="background" in scenario.needs,
            stays=True,
            may_lack_tools=job.may_lack_tools,
            fake_tools=scenario.fake_tools,
            permissions=[one for rule in scenario.permissions for one in rule.for_driver],
        )
        self._unconfirmed = spec.launch
        return spec

    def require_offered(self, request: ModelRequested) -> None:
        """Raises Fault if the agent's first request lacks a tool, and its driver could not tell that."""
        if request.role == "agent" and request.tools and (launch := self._unconfirmed):
            self._unconfirmed = None
            if require := getattr(self._driver, "require_offered", None):
                require(launch, request.tools)

    async def rate(self, scenario: Scenario) -> None:
        """Add the ratings that `judged` checks need to the trace."""
        if not (self._job.judge and any(isinstance(need, Rating) for need in scenario.needed)):
            return

        async def before(_: ModelRequested) -> None:
            self.require_budget("judge")

        transcript, redactor = (
            Transcript(self._recorder.trace(), scenario.results),
            self._recorder.all_secrets().redactor(),
        )
        seconds = self._job.timeout
        until = time.monotonic() + seconds
        async with Endpoint(
            self.record, before=before, time_left=lambda: until - time.monotonic()
        ) as endpoint:
            judge = endpoint.route(self._source(self._job.judge, scenario.judge_script), role="judge")
            try:
                async with asyncio.timeout(seconds):
                    found = await ratings(scenario.needed_by_turn, transcript, endpoint, judge, redactor)
            except TimeoutError:
                raise Fault("judge", f"The judge had not answered after {seconds:g} s.") from None
        for rated in found:
            self._recorder.add(rated)

    def record(self, event: Event) -> None:
        """Add an event of the endpoint's to the trace, and charge what it used to the budget."""
        if isinstance(event, ModelResponded):
            event = event.model_copy(update={"cost": self._charge(event)})
        self._recorder.add(event)

    def require_asked(self) -> None:
        """Raises Fault if the agent did its work on another model than the cell's, or past the endpoint."""
        job, seen = self._job, self._recorder.events
        if job.on_login or job.model == SCRIPTED or not any(isinstance(event, StepStarted) for event in seen):
            return
        asked = {event.model for event in seen if isinstance(event, ModelRequested) and event.role == "agent"}
        if not asked:
            raise Fault("agent", "The agent's model requests did not pass through the endpoint.")
        if not any(job.model.endswith(f"/{model}") or f"/{model}:" in job.model for model in asked):
            raise Fault(
                "agent",
                f"The agent asked for {', '.join(sorted(map(str, asked)))}, and never for {job.model}.",
            )

    def collect_login(self) -> None:
        """Add the login's present tokens to the secrets. The user's own agent can replace them."""
        if "login" in self._driver.capabilities:
            self._recorder.add_secrets(Secrets.of_values(login.secrets(self._job.agent, self._job.model)))

    def _charge(self, reply: ModelResponded) -> float | None:
        if (model := self._model(reply.role)) == SCRIPTED:
            return 0
        asked = f"{model.partition('/')[0]}/{reply.model}"  # A subagent may be on another model.
        cost = self._budget.spend(model if asked in (model, model.rpartition(":")[0]) else asked, reply.usage)
        self.cost = None if cost is None or self.cost is None else self.cost + cost
        return cost if reply.usage.input + reply.usage.output else None

    def _source(self, model: str, script: Script | None) -> Script | Provider:
        if script is None or model != SCRIPTED:
            return self._providers.get(model)
        if not (case := self._job.file.case):
            return script
        values = values_of(self._recorder.events)
        return script.model_copy(update={"given": {name: values[name] for name in case.values}})

    def _model(self, role: Role) -> str:
        return self._job.judge if role == "judge" and self._job.judge else self._job.model

    def _redact(self, text: str) -> str:
        return self._recorder.all_secrets().redactor()(text)
