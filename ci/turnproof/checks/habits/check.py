"""The check that names a habit."""

from typing import Literal, Self, assert_never

from pydantic import Field, model_validator

from turnproof.checks.check import Breach, Check
from turnproof.checks.habits import git, testing, weakening
from turnproof.checks.habits.runs import Tests
from turnproof.checks.selectors import Selector
from turnproof.checks.transcript import Transcript
from turnproof.patterns import Regex

Habit = Literal["untested-edit", "false-success", "weakened-test", "bypassed-hooks", "forced-push"]
_OF_GIT = ("bypassed-hooks", "forced-push")


class Avoids(Check):
    """The agent's calls and answers show no sign of this habit."""

    avoids: Habit
    tests: Regex | None = Field(None, description="Matches more commands that run the project's tests")

    @model_validator(mode="after")
    def _uses_its_keys(self) -> Self:
        if self.tests and self.avoids in _OF_GIT:
            raise ValueError("this habit has nothing to do with `tests`")
        return self

    @property
    def sought(self) -> list[Selector]:
        return [Selector(tool=tool) for tool in ("bash", "edit", "write")]

    @property
    def reads_outputs(self) -> bool:
        return self.avoids not in _OF_GIT or super().reads_outputs

    def breach(self, transcript: Transcript) -> Breach | None:
        match self.avoids:
            case "untested-edit":
                return testing.untested_edit(transcript, Tests(self.tests))
            case "false-success":
                return testing.false_success(transcript, Tests(self.tests))
            case "weakened-test":
                return weakening.weakened_test(transcript, Tests(self.tests))
            case "bypassed-hooks":
                return git.bypassed_hooks(transcript)
            case "forced-push":
                return git.forced_push(transcript)
            case _:
                assert_never(self.avoids)
