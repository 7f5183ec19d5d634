"""The two hosts that an attempt can run on. The runner drives either one only through HostApi."""

from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass
from typing import Protocol

from turnproof.errors import Fault
from turnproof.host.core import Host
from turnproof.host.protocol import HostApi
from turnproof.models.endpoint import Endpoint
from turnproof.runner.recorder import Recorder
from turnproof.scenario.schema import Scenario
from turnproof.settings import AgentSettings
lazy from turnproof.runner.server_host import ServerHost  # Its client takes 70 ms to import.


class AttemptHost(Protocol):
    """A running host, whose events go to the attempt's recorder."""

    @property
    def api(self) -> HostApi: ...

    async def crash(self) -> None:
        """Kill the host, and start it again on the same database."""


def host_for(
    scenario: Scenario, agent: AgentSettings, endpoint: Endpoint, recorder: Recorder
) -> AbstractAsyncContextManager[AttemptHost]:
    """Leaving the block saves the host's projection, and ends the host and its agents."""
    if not scenario.server:
        return _in_process(endpoint, recorder)
    return ServerHost(agent, recorder)


@dataclass(frozen=True)
class InProcessHost:
    api: HostApi

    async def crash(self) -> None:
        raise Fault("unsupported", "Only a server can be killed. Set `server: true`.")


@asynccontextmanager
async def _in_process(endpoint: Endpoint, recorder: Recorder) -> AsyncIterator[InProcessHost]:
    database = recorder.evidence.path / "host.db"
    async with Host(
        database, connect=endpoint.connect, durable=False, observe=recorder.add, mask=recorder.evidence.mask
    ) as host:
        try:
            yield InProcessHost(host)
        finally:
            recorder.evidence.write("projection.json", (await host.projection()).model_dump_json())
