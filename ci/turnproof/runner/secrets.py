"""One attempt's secrets: its tokens, those in its agent's settings, and what its scenario declares."""

from turnproof.redaction import Redactor, secrets_in
from turnproof.scenario.schema import Scenario
from turnproof.settings import AgentSettings
from turnproof.trace import Event, ToolReturned


class Secrets:
    def __init__(self, scenario: Scenario, agent: AgentSettings) -> None:
        written = [agent.env, *(server.env for server in agent.mcp_servers.values())]
        self.values = {value for environ in written for value in secrets_in(environ)}
        self.patterns = scenario.secrets.patterns
        self._fields = scenario.secrets.fields
        self._results = scenario.results

    def observe(self, event: Event) -> None:
        if isinstance(event, ToolReturned):
            for field in self._fields:
                self.values.update(self._results.values(field, event.output))

    def redactor(self, shared: Redactor) -> Redactor:
        return shared.with_secrets(self.values, self.patterns)
