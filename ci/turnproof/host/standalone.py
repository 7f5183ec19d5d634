"""A server's own agent and models, for callers that bring only a prompt."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from secrets import token_hex

from turnproof.agents import registry
from turnproof.agents.driver import Launch
from turnproof.agents.policy import Policy
from turnproof.agents.sandbox import prepare
from turnproof.errors import UsageError
from turnproof.host.protocol import OWN, OnExhausted, ThreadSpec, Validation, require_text
from turnproof.host.tools import TOOLS
from turnproof.models.conversation import Route
from turnproof.models.endpoint import Endpoint
from turnproof.models.names import ModelName
from turnproof.models.provider import Provider
from turnproof.models.tools import unmarked_servers
from turnproof.settings import AgentSettings, Settings
from turnproof.trace import Emit, Event, RunStarted

MAX_STEPS = 1000


@dataclass(frozen=True)
class Choice:
    """What `turnproof serve` was told to use."""

    settings: Settings
    model: str
    agent: str | None = None
    judge_model: str | None = None
    base_url: str | None = None
    confined: bool = True


@dataclass(frozen=True)
class Standalone:
    choice: Choice
    folder: Path
    agent: AgentSettings
    endpoint: Endpoint
    model: Route
    judge: Route
    keys: tuple[str, ...]

    def spec(self, criteria: str | None = None, on_exhausted: OnExhausted = "accept") -> ThreadSpec:
        """A new thread's, in a workspace of its own."""
        validation = None
        if criteria is not None:
            require_text("criteria", criteria)
            history = self.choice.settings.judge_history
            validation = Validation(criteria=criteria, judge=OWN, on_exhausted=on_exhausted, history=history)
        policy = Policy(root=self.folder / token_hex(8), confined=self.choice.confined)
        logs = policy.root / "logs"
        launch = Launch(agent=self.agent, model=OWN, policy=policy, host_tools=tuple(TOOLS), logs=logs)
        return ThreadSpec(launch=launch, validation=validation)

    def bind(self, spec: ThreadSpec) -> ThreadSpec:
        if spec.launch.model != OWN:
            return spec
        # Not in `spec`, since a request that is then refused must leave nothing behind.
        if not spec.launch.logs.exists():
            prepare(spec.launch.policy)
            spec.launch.logs.mkdir()
        policy = spec.launch.policy.model_copy(update={"ports": (self.model.port,)})
        launch = spec.launch.model_copy(update={"model": self.model, "policy": policy})
        validation = spec.validation and spec.validation.model_copy(
            update={"judge": self.judge, "secrets": self.keys}
        )
        return ThreadSpec(launch=launch, validation=validation)

    def observe(self, event: Event) -> None:
        """A worker keeps its thread for life, so here the limit on steps is for each run."""
        if isinstance(event, RunStarted):
            self.endpoint.renew(self.model, event.thread)


@asynccontextmanager
async def standalone(choice: Choice, folder: Path, emit: Emit) -> AsyncIterator[Standalone]:
    name = choice.agent or choice.settings.default_agent
    agent = choice.settings.agent_named(name)
    registry.locate(agent)
    async with AsyncExitStack() as stack:
        providers = [_provider(model, choice) for model in (choice.model, choice.judge_model or choice.model)]
        for provider in providers:
            stack.push_async_callback(provider.aclose)
        model, judge = providers
        registry.require_dialect(agent, choice.model, model.dialect)
        endpoint = await stack.enter_async_context(Endpoint(emit, max_steps=MAX_STEPS))
        await endpoint.listen()
        routes = endpoint.route(model, servers=unmarked_servers(agent)), endpoint.route(judge, role="judge")
        yield Standalone(choice, folder, agent, endpoint, *routes, keys=(model.key, judge.key))


def _provider(model: str, choice: Choice) -> Provider:
    vendors = choice.settings.all_vendors
    name = ModelName.parse(model, vendors)
    if name.scripted:
        raise UsageError(
            "The scripted model plays a scenario's script, and a server has none. Name a real model."
        )
    return Provider(name, vendors[name.vendor], base_url=choice.base_url)
