"""Who plays the agent and the judge in one attempt: whether they can, by which route, at what cost."""

from turnproof.agents import registry
from turnproof.agents.driver import Login
from turnproof.errors import Fault
from turnproof.models.conversation import Route
from turnproof.models.endpoint import Endpoint
from turnproof.models.names import SCRIPTED
from turnproof.models.script import Script
from turnproof.models.tools import unmarked_servers
from turnproof.runner.plan import Job
from turnproof.runner.secrets import Secrets
from turnproof.runner.supply import Supply
from turnproof.trace import Event, ModelFailed, ModelResponded, Role


class Cast:
    """`cost` is in dollars, and None once a model with no known price has answered."""

    def __init__(self, job: Job, supply: Supply) -> None:
        self._job = job
        self._scenario = job.file.scenario
        self._supply = supply
        self._driver = registry.driver_for(job.agent.driver)
        self.on_login = supply.uses_login(job)
        lent = self.on_login and "login" in self._driver.capabilities
        self.secrets = Secrets(job.agent, job.model if lent else None)
        self.cost: float | None = None if self.on_login else 0

    @property
    def needs_socket(self) -> bool:
        """Only the built-in agent, on a host in this process, can call the endpoint directly."""
        return bool(self._scenario.server or self._driver.program or self._job.agent.command)

    def require_able(self) -> None:
        """Raises Fault for whatever can be known to be missing before any tokens are spent."""
        job, agent = self._job, self._job.planned.agent
        needs = {*self._scenario.needs, *(["login"] if self.on_login else [])}
        if lacking := sorted(needs - self._driver.capabilities):
            raise Fault("unsupported", f"{agent} lacks a capability that is needed: {', '.join(lacking)}.")
        if self.on_login and any(intervention.hold for intervention in self._scenario.interventions):
            raise Fault(
                "unsupported", "This scenario holds a request at the endpoint, which a login bypasses."
            )
        if job.judge and job.judge != SCRIPTED:
            self._supply.provider(job.judge)
        if job.model != SCRIPTED and not self.on_login:
            registry.require_dialect(job.agent, job.model, self._supply.provider(job.model).dialect)
        registry.locate(job.agent)
        if not job.planned.rehearsal:
            self._supply.require_budget()

    def require_budget(self, role: Role) -> None:
        if self._model(role) != SCRIPTED:
            self._supply.require_budget()

    def agents_model(self, endpoint: Endpoint, script: Script | None) -> Route | Login:
        return Login(model=self._job.model) if self.on_login else self.route(endpoint, "agent", script)

    def route(self, endpoint: Endpoint, role: Role, script: Script | None) -> Route:
        model = self._model(role)
        route = endpoint.route(
            script if script and model == SCRIPTED else self._supply.provider(model),
            dialect=self._driver.dialects[0],
            role=role,
            servers=unmarked_servers(self._job.agent),
            redact=self._redact if role == "judge" else None,
        )
        self.secrets.values.add(route.token)
        return route

    def account(self, event: Event) -> None:
        match event:
            case ModelResponded():
                cost = self._supply.spend(self._model(event.role), event.usage)
                self.cost = None if cost is None or self.cost is None else self.cost + cost
            case ModelFailed(cause="auth", final=True):
                self._supply.refused(self._model(event.role), event.message)

    def _model(self, role: Role) -> str:
        return self._job.judge if role == "judge" and self._job.judge else self._job.model

    def _redact(self, text: str) -> str:
        return self.secrets.redactor(self._supply.redactor)(text)
