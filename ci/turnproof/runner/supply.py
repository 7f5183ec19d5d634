"""What an invocation's attempts share: providers, the budget, and the secrets of the runner's environment."""

import asyncio
import os
from collections.abc import Sequence
from typing import TYPE_CHECKING

from turnproof.agents.landlock import protections
from turnproof.errors import Fault, UsageError
from turnproof.models.names import SCRIPTED, ModelName
from turnproof.redaction import Redactor
from turnproof.runner.options import Options
from turnproof.runner.plan import Job
from turnproof.settings import AgentSettings, Price, Settings
from turnproof.verdict import Usage

if TYPE_CHECKING:
    from turnproof.models.provider import Provider


class Supply:
    def __init__(self, jobs: Sequence[Job], options: Options, settings: Settings) -> None:
        self.options = options
        self.settings = settings
        self._vendors = settings.all_vendors
        self._providers: dict[str, Provider] = {}
        self._faults: dict[str, Fault] = {}
        self._slots: dict[str, asyncio.Semaphore] = {}
        self._max_tokens = options.max_tokens or settings.limits.tokens
        self._max_cost = options.max_cost or settings.limits.cost
        self._tokens = 0
        self._cost = 0.0
        self._uncounted: str | None = None

        players = {job.model for job in jobs} - {SCRIPTED}
        judges = {job.judge for job in jobs if job.judge} - {SCRIPTED}
        if players and not options.no_sandbox and not protections():
            raise UsageError(
                "This machine has no Landlock, so a live model would get a shell with all of your rights. "
                "Use Linux 5.13 or later, or give --no-sandbox to accept that."
            )
        if options.use_login and judges & players:
            raise UsageError("A judge cannot use an agent's login. Name one with --judge-model.")
        if options.use_login and (self._max_tokens or self._max_cost):
            raise UsageError(
                "--use-login bypasses the endpoint, so a token or cost limit cannot be kept. Drop one."
            )
        for model in judges if options.use_login else players | judges:
            self._open(model)
        # The key of a vendor that is not in use can still be passed to an agent.
        variables = (vendor.key_variable for vendor in self._vendors.values() if vendor.key_variable)
        self.keys = [key for name in variables if (key := os.environ.get(name, "").strip())]
        passed = {name for job in jobs for name in job.agent.pass_env}
        self.redactor = Redactor.from_environment(also=passed).with_secrets(self.keys)

    @property
    def limited(self) -> bool:
        return bool(self._max_tokens or self._max_cost or self._slots)

    def uses_login(self, job: Job) -> bool:
        return self.options.use_login and job.model != SCRIPTED

    def provider(self, model: str) -> "Provider":
        """Raises Fault when the model's key is missing, or has been refused."""
        if fault := self._faults.get(model):
            raise Fault(fault.cause, str(fault))
        return self._providers[model]

    def refused(self, model: str, message: str) -> None:
        self._faults.setdefault(
            model, Fault("auth", f"An earlier attempt on this model was refused: {message}")
        )

    def spend(self, model: str, usage: Usage) -> float | None:
        """Returns the cost in dollars, or None when the model's price is unknown."""
        if model == SCRIPTED:
            return 0
        cost = price.of(usage) if (price := self._price(model)) else None
        if not (tokens := usage.input + usage.output):
            self._uncounted = model
        self._tokens += tokens
        self._cost += cost or 0
        return cost

    def require_budget(self) -> None:
        if self._uncounted and (self._max_tokens or self._max_cost):
            raise Fault("budget", f"{self._uncounted} reports no usage, so a limit cannot be kept. Drop it.")
        if self._max_tokens and self._tokens >= self._max_tokens:
            raise Fault("budget", f"The limit of {self._max_tokens:,} tokens is spent.")
        if self._max_cost and self._cost >= self._max_cost:
            raise Fault("budget", f"The limit of ${self._max_cost:g} is spent.")

    def environment_for(self, agent: AgentSettings) -> dict[str, str]:
        """A server's variables. It gets no secret but those that its agent is meant to have."""
        return {
            name: value
            for name, value in os.environ.items()
            if name in agent.pass_env or not self.redactor.leaks(value)
        }

    async def close(self) -> None:
        for provider in self._providers.values():
            await provider.aclose()

    def _price(self, model: str) -> Price | None:
        """A price holds for every thinking level."""
        name = ModelName.parse(model, self._vendors)
        return self.settings.prices.get(model) or self.settings.prices.get(f"{name.vendor}/{name.name}")

    def _open(self, model: str) -> None:
        from turnproof.models.provider import Provider

        name = ModelName.parse(model, self._vendors)
        if self._max_cost and not self._price(model):
            raise UsageError(
                f'A cost limit needs the price of {model}. Add [prices."{model}"] to the settings.'
            )
        if most := self._vendors[name.vendor].max_requests:
            self._slots.setdefault(name.vendor, asyncio.Semaphore(most))
        try:
            slots = self._slots.get(name.vendor)
            self._providers[model] = Provider(
                name, self._vendors[name.vendor], base_url=self.options.base_url, slots=slots
            )
        except Fault as fault:
            self._faults[model] = fault
