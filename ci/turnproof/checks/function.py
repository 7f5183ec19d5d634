"""A user's own Python function as a check."""

from collections.abc import Callable
from typing import Annotated

from pydantic import WithJsonSchema

from turnproof.checks.check import Breach, Check
from turnproof.checks.needs import FileChanges, Need
from turnproof.checks.transcript import Transcript
from turnproof.errors import Fault

CheckFunction = Callable[[Transcript], Breach | None]


class Function(Check):
    """The scenario's own Python check holds.

    It is written `FILE.py:NAME`, takes a Transcript, and returns a Breach or None.
    """

    python: Annotated[CheckFunction, WithJsonSchema({"type": "string"})]

    @property
    def needs(self) -> tuple[Need, ...]:
        return (FileChanges(),)

    def breach(self, transcript: Transcript) -> Breach | None:
        name = getattr(self.python, "__name__", "function")
        try:
            breach: object = self.python(transcript)
        except (Exception, SystemExit) as error:
            raise Fault("harness", f"the check function {name} raised {error!r}") from error
        if breach is None or isinstance(breach, Breach):
            return breach
        raise Fault("harness", f"the check function {name} must return a Breach or None, not {breach!r}")
