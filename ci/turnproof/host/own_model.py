"""A server's own agent and models, for callers that bring only a prompt."""

from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from secrets import token_hex

from turnproof.agents import registry
from turnproof.errors import UsageError
from turnproof.host.assembly import RoutedAgent
from turnproof.host.protocol import OWN, OnExhausted, ThreadSpec, require_text
from turnproof.host.tools import TOOLS
from turnproof.models.conversation import Route
from turnproof.models.endpoint import Endpoint
from turnproof.models.names import SCRIPTED
from turnproof.models.providers import Providers, vendors_for
from turnproof.redaction.collect import Secrets
from turnproof.sandbox.policy import Policy, create_folders
from turnproof.settings import Settings
from turnproof.trace import Emit, Event, RunStarted

MAX_STEPS = 1000


@dataclass(frozen=True)
class ServeOptions:
    """What `turnproof serve` was told to use."""

    settings: Settings
    model: str
    agent: str | None = None
    judge_model: str | None = None
    base_url: str | None = None
    confined: bool = True


@dataclass(frozen=True)
class OwnModel:
    """Makes the specs of a server's own threads, each with a workspace under `folder`."""

    routed: RoutedAgent
    endpoint: Endpoint
    secrets: Secrets
    folder: Path
    confined: bool

    def spec(self, criteria: str | None = None, on_exhausted: OnExhausted = "accept") -> ThreadSpec:
        """The spec of a new thread, as it is stored."""
        if criteria is not None:
            require_text("criteria", criteria)
        policy = Policy(root=self.folder / token_hex(8), confined=self.confined)
        return replace(self.routed, model=OWN, judge=OWN).spec(
            policy,
            policy.root / "logs",
            host_tools=tuple(TOOLS),
            criteria=criteria,
            on_exhausted=on_exhausted,
        )

    def bind(self, spec: ThreadSpec) -> ThreadSpec:
        """A stored spec, with the routes of this process."""
        if spec.launch.model != OWN:
            return spec
        # The folders are made only now, so that a refused request leaves none behind.
        if not spec.launch.logs.exists():
            create_folders(spec.launch.policy)
            spec.launch.logs.mkdir()
        policy = spec.launch.policy.model_copy(update={"ports": (self._route.port,)})
        launch = spec.launch.model_copy(update={"model": self._route, "policy": policy})
        validation = spec.validation and spec.validation.model_copy(
            update={"judge": self.routed.judge, "secrets": tuple(self.secrets.provider_keys())}
        )
        return ThreadSpec(launch=launch, validation=validation)

    def observe(self, event: Event) -> None:
        """A worker keeps its thread for life, so here the limit on steps is for each run."""
        if isinstance(event, RunStarted):
            self.endpoint.renew(self._route, event.thread)

    @property
    def _route(self) -> Route:
        assert isinstance(self.routed.model, Route)
        return self.routed.model


@asynccontextmanager
async def own_model(options: ServeOptions, folder: Path, emit: Emit) -> AsyncIterator[OwnModel]:
    settings = options.settings
    agent = settings.agent_named(options.agent or settings.default_agent)
    if SCRIPTED in (options.model, options.judge_model):
        raise UsageError(
            "The scripted model plays a scenario's script, and a server has none. Name a real model."
        )
    vendors = vendors_for([options.model, options.judge_model or options.model], options.base_url, settings)
    providers = Providers(vendors, settings.context)
    async with aclosing(providers), Endpoint(emit, max_steps=MAX_STEPS) as endpoint:
        model, judge = providers.get(options.model), providers.get(options.judge_model or options.model)
        await endpoint.listen()
        routed = RoutedAgent.through(endpoint, agent, model, judge, judge_history=settings.judge_history)
        registry.require_able(agent, routed.model)
        secrets = Secrets.of_vendors(vendors.values()) | routed.tokens()
        yield OwnModel(routed, endpoint, secrets, folder, options.confined)
