"""One attempt's secrets: its tokens, and what its scenario declares."""

from turnproof.redaction import Redactor
from turnproof.scenario.schema import Scenario
from turnproof.trace import Event, ToolReturned


class Secrets:
    def __init__(self, scenario: Scenario) -> None:
        self.values: set[str] = set()
        self.patterns = scenario.secrets.patterns
        self._fields = scenario.secrets.fields
        self._results = scenario.results

    def observe(self, event: Event) -> None:
        if isinstance(event, ToolReturned):
            for field in self._fields:
                self.values.update(self._results.values(field, event.output))

    def redactor(self, shared: Redactor) -> Redactor:
        return shared.with_secrets(self.values, self.patterns)
