"""One attempt's secrets: its tokens, its agent's, and what its scenario declares."""

from turnproof.checks.transcript import Results
from turnproof.redaction import Redactor
from turnproof.scenario.schema import DeclaredSecrets, Scenario
from turnproof.settings import AgentSettings
from turnproof.trace import Event, ToolReturned


class Secrets:
    """`login` is the model whose subscription login the agent is lent, if any."""

    def __init__(self, agent: AgentSettings, login: str | None = None) -> None:
        self.values = set(agent.written_secrets)
        self._agent = agent
        self._login = login
        self._declared = DeclaredSecrets()
        self._results = Results()

    @property
    def patterns(self) -> tuple[str, ...]:
        return self._declared.patterns

    def declare(self, scenario: Scenario) -> None:
        """Call it once the scenario's templates are filled."""
        self._declared, self._results = scenario.secrets, scenario.results
        self.values.update(scenario.secrets.values)

    def observe(self, event: Event) -> None:
        if self._login:
            from turnproof.agents import login

            # A refresh may replace the tokens at any moment, and in a server's process.
            self.values.update(login.secrets(self._agent, self._login))
        if isinstance(event, ToolReturned):
            for field in self._declared.fields:
                self.values.update(self._results.values(field, event.output))

    def redactor(self, shared: Redactor) -> Redactor:
        return shared.with_secrets(self.values, self.patterns)
