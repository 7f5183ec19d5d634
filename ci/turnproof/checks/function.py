"""A user's own Python function as a check."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated

from pydantic import WithJsonSchema

from turnproof.checks.check import Breach, Check
from turnproof.checks.imported import Guarded
from turnproof.checks.needs import CannotTell, FileChanges, Need
from turnproof.checks.selectors import Selector
from turnproof.checks.transcript import Transcript
from turnproof.errors import Fault

CheckFunction = Callable[[Transcript], Breach | None]


@dataclass(frozen=True)
class _AnyChanges(Need):
    """A function may read the changes to files. On a session, `Guarded` sees whether it does."""

    def read(self, transcript: Transcript) -> None:
        if not transcript.is_imported:
            FileChanges().read(transcript)


class Function(Check):
    """The scenario's own Python check holds.

    It is written `FILE.py:NAME`, takes a Transcript, and returns a Breach or None.
    """

    python: Annotated[CheckFunction, WithJsonSchema({"type": "string"})]

    @property
    def needs(self) -> tuple[Need, ...]:
        return _AnyChanges(), *super().needs

    @property
    def reads_outputs(self) -> bool:
        return True

    @property
    def sought(self) -> list[Selector]:
        return [Selector(event="tool-called")]

    def breach(self, transcript: Transcript) -> Breach | None:
        name = getattr(self.python, "__name__", "function")
        given = Guarded.of(transcript) if transcript.is_imported else transcript
        try:
            breach: object = self.python(given)
        except CannotTell:
            raise
        except (Exception, SystemExit) as error:
            raise Fault("harness", f"the check function {name} raised {error!r}") from error
        if isinstance(given, Guarded):
            given.require_enough(breach is None)
        if breach is None or isinstance(breach, Breach):
            return breach
        raise Fault("harness", f"the check function {name} must return a Breach or None, not {breach!r}")
