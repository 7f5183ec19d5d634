"""Puts a ThreadSpec together from an agent and its models, for the runner and for a server's own threads."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from turnproof.agents import registry
from turnproof.agents.driver import Launch, Login
from turnproof.host.protocol import OnExhausted, ThreadSpec, Validation
from turnproof.models.conversation import Route
from turnproof.models.endpoint import Endpoint
from turnproof.models.provider import Provider
from turnproof.models.script import Script
from turnproof.models.tools import unmarked_servers
from turnproof.redaction.collect import Secrets
from turnproof.sandbox.policy import Policy
from turnproof.settings import AgentSettings


@dataclass(frozen=True)
class RoutedAgent:
    """An agent with the routes to its model and its judge."""

    agent: AgentSettings
    model: Route | Login
    judge: Route | None
    judge_history: int

    @classmethod
    def through(
        cls,
        endpoint: Endpoint,
        agent: AgentSettings,
        model: Script | Provider | Login,
        judge: Script | Provider | None,
        *,
        judge_history: int,
        redact: Callable[[str], str] | None = None,
    ) -> Self:
        """`redact` is applied to all that the judge is told."""
        dialect = registry.driver_for(agent.driver).dialects[0]
        return cls(
            agent,
            model
            if isinstance(model, Login)
            else endpoint.route(model, dialect=dialect, servers=unmarked_servers(agent)),
            endpoint.route(judge, dialect=dialect, role="judge", redact=redact) if judge else None,
            judge_history,
        )

    def tokens(self) -> Secrets:
        return Secrets.of_values(
            route.token for route in (self.model, self.judge) if isinstance(route, Route)
        )

    def spec(
        self,
        policy: Policy,
        logs: Path,
        *,
        criteria: str | None,
        max_attempts: int = 3,
        on_exhausted: OnExhausted,
        **more: Any,
    ) -> ThreadSpec:
        """`more` are the other fields of its Launch."""
        launch = Launch(agent=self.agent, model=self.model, policy=policy, logs=logs, **more)
        if criteria is None or self.judge is None:
            return ThreadSpec(launch=launch)
        validation = Validation(
            criteria=criteria,
            judge=self.judge,
            max_attempts=max_attempts,
            on_exhausted=on_exhausted,
            history=self.judge_history,
        )
        return ThreadSpec(launch=launch, validation=validation)
