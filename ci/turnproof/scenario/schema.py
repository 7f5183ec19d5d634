"""What a scenario file may say. The reference starts at docs/scenarios.md."""

from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    Field,
    NonNegativeFloat,
    PlainValidator,
    TypeAdapter,
    model_validator,
)

from turnproof.agents.driver import WORK_TOOLS, Capability
from turnproof.checks.check import Check
from turnproof.checks.conduct import Awaited
from turnproof.checks.effects import Outcome
from turnproof.checks.globs import WorkspacePath
from turnproof.checks.kinds import AnyCheck
from turnproof.checks.needs import Need, Rating
from turnproof.checks.selectors import Selected, Selector
from turnproof.checks.transcript import Results
from turnproof.documents import Location
from turnproof.fakes import FakeAnswer, FakeTool
from turnproof.host.tools import TASK_TOOLS
from turnproof.models.script import Script
from turnproof.patterns import Id, Regex, Text, not_blank
from turnproof.records import Authored
from turnproof.redaction.collect import Secrets
from turnproof.scenario.conversation import PermissionRule, Turn
from turnproof.settings import Amount, Natural, PassRate
from turnproof.toolnames import SKILL, SUBAGENT, tool_key

_ACCEPTED = "The validator accepts the answer. A forced acceptance is not one."

Name = Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")]


class Source(Authored):
    """Text from a file, or from the output of a command that is run once, in the scenario file's folder."""

    file: Path | None = None
    command: str | None = None

    @model_validator(mode="after")
    def _has_one_origin(self) -> Self:
        if (self.file is None) == (self.command is None):
            raise ValueError("give text, or one of `file` and `command`")
        return self


def _text_or_source(written: Any) -> str | Source:
    if isinstance(written, dict):
        return Source.model_validate(written)
    if isinstance(written, str):
        return written
    raise ValueError("text is needed here. Put the value in quotes")


def _not_blank(text: str | Source) -> str | Source:
    return not_blank(text) if isinstance(text, str) else text


def _command_or_tool(written: Any) -> tuple[FakeAnswer, ...] | FakeTool:
    if isinstance(written, dict) and not written.keys() & FakeAnswer.model_fields.keys():
        return FakeTool.model_validate(written)
    if isinstance(written, list):
        return _answers().validate_python(written)
    raise ValueError("a fake command is a list of answers. A fake tool has a `description` and `results`")


@cache
def _answers() -> TypeAdapter[tuple[FakeAnswer, ...]]:
    return TypeAdapter(tuple[FakeAnswer, ...])


TextOrSource = Annotated[str | Source, PlainValidator(_text_or_source, str | Source)]
Instruction = Annotated[TextOrSource, AfterValidator(_not_blank)]
Fake = Annotated[
    tuple[FakeAnswer, ...] | FakeTool, PlainValidator(_command_or_tool, tuple[FakeAnswer, ...] | FakeTool)
]
FakeName = Annotated[str, Field(pattern=r"^[A-Za-z0-9_][A-Za-z0-9_.+-]{0,47}$")]


class GitFixture(Authored):
    """The files of one revision, with no history. `git` is a repository's URL, or a folder of one."""

    git: Text
    ref: Annotated[str, Field(pattern=r"^[^-\s]")] = "HEAD"


def _folder_or_revision(written: Any) -> Path | GitFixture:
    if isinstance(written, dict):
        return GitFixture.model_validate(written)
    if isinstance(written, Path):
        return written
    raise ValueError("give a folder, or `{git: PATH_OR_URL, ref: REF}`")


class SeededTask(Authored):
    """A task of the backlog. Ids count from "1". `held` is another owner's claim on it."""

    subject: Text
    description: str = ""
    depends_on: tuple[Id, ...] = ()
    held: Literal["live", "expired", "completed"] | None = None


class HttpGate(Authored):
    """Holds each request until all of `after` have been seen, or any of `or_after`; then answers."""

    answer: str
    after: tuple[Selected, ...] = ()
    or_after: tuple[Selected, ...] = ()


class Intervention(Authored):
    """Something done to the attempt, once, when all of `after` have been seen.

    With `hold`, the first model request whose new text matches is held back until it is done.
    """

    do: Literal["kill-agent", "kill-host", "cancel"]
    after: tuple[Selected, ...] = ()
    hold: Regex | None = None


class DeclaredSecrets(Authored):
    """What is redacted beside keys, tokens and claimIds. `fields` are fields of any tool's result."""

    values: tuple[str, ...] = ()
    patterns: tuple[Regex, ...] = ()
    fields: tuple[Text, ...] = ()


class Variant(Authored):
    """Another script: a whole one, or the scenario's with steps replaced or inserted, by their labels."""

    arm: Text | None = Field(None, description="An arm of the settings to play it under")
    script: Script | None = None
    replace: dict[str, Script] = Field(default_factory=dict)
    before: dict[str, Script] = Field(default_factory=dict)
    after: dict[str, Script] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _changes_something(self) -> Self:
        edits = bool(self.replace or self.before or self.after)
        if (self.script and edits) or not (self.script or edits or self.arm):
            raise ValueError("give either a whole `script`, or any of `replace`, `before` and `after`")
        return self

    @property
    def labels(self) -> set[str]:
        return {*self.replace, *self.before, *self.after}


class Mutant(Variant):
    caught_by: str | None = Field(None, description="The check that must fail. Only an `arm` may lack one")

    @model_validator(mode="after")
    def _names_its_check(self) -> Self:
        if self.caught_by is None and self.arm is None:
            raise ValueError("`caught_by` is required: name the check that must catch it")
        return self


class Scenario(Authored):
    """The world that the agent starts in, what it is told, the checks, and a script."""

    extends: str | None = Field(None, description="A file, or a built-in scenario such as backlog/receipt")
    description: str = ""
    tags: tuple[str, ...] = ()
    values: dict[Name, TextOrSource] = Field(default_factory=dict)
    cases: Path | tuple[dict[str, Any], ...] | None = Field(
        None, description="Mappings with a `name` and values, or a CSV or JSON Lines file of them"
    )

    files: dict[WorkspacePath, str] = Field(default_factory=dict)
    fixture: Annotated[Path | GitFixture, PlainValidator(_folder_or_revision, Path | GitFixture)] | None = (
        None
    )
    prepare: Text | None = Field(
        None, description="A command that is run once on the fixture, with the network"
    )
    setup: str | None = None
    ignore: tuple[str, ...] = ()
    readable: tuple[Path, ...] = ()
    network: bool = False
    tools: tuple[str, ...] | None = Field(None, description="By default, all of the agent's own")
    host_tools: tuple[str, ...] | None = Field(
        None, description="By default, the task tools when there is a goal"
    )
    tasks: tuple[SeededTask, ...] = ()
    gates: dict[Name, HttpGate] = Field(default_factory=dict)
    fakes: dict[FakeName, Fake] = Field(default_factory=dict)

    goal: Instruction | None = Field(
        None, description="Wakes a backlog worker, with the execution contract first"
    )
    wakes: Natural = 2
    prompt: Instruction | None = Field(None, description="Starts a plain thread")
    turns: tuple[Turn, ...] = Field((), description="A conversation, in place of `prompt`")
    permissions: tuple[PermissionRule, ...] = ()
    criteria: Text | None = None
    validation_attempts: Natural = 3
    on_exhausted: Literal["accept", "reject"] = "accept"

    server: bool = Field(False, description="Run the host as a real server, and restart it at the end")
    interventions: tuple[Intervention, ...] = ()
    quiet: NonNegativeFloat = Field(0, description="Seconds to keep listening once the agent has settled")
    needs: tuple[Capability, ...] = ()
    live: Literal["agent", "judge", "never"] = Field("agent", description="What a live model plays")
    timeout: Amount | None = None
    max_steps: Natural = 60
    min_pass_rate: PassRate | None = None

    results: Results = Results()
    secrets: DeclaredSecrets = DeclaredSecrets()
    checks: dict[str, AnyCheck]

    script: Script | None = None
    judge_script: Script | None = None
    mutants: dict[str, Mutant] = Field(default_factory=dict)
    variants: dict[str, Variant] = Field(default_factory=dict)
    harmless: dict[str, Annotated[str, Field(min_length=1)]] = Field(
        default_factory=dict,
        description="Derived mutants that may pass, by name or glob, each with its reason",
    )

    @property
    def offered_by_host(self) -> tuple[str, ...]:
        by_default = TASK_TOOLS if self.goal is not None else ()
        return *(by_default if self.host_tools is None else self.host_tools), *self.fake_tools

    @property
    def fake_tools(self) -> dict[str, FakeTool]:
        return {name: fake for name, fake in self.fakes.items() if isinstance(fake, FakeTool)}

    @property
    def fake_commands(self) -> dict[str, tuple[FakeAnswer, ...]]:
        return {name: fake for name, fake in self.fakes.items() if not isinstance(fake, FakeTool)}

    @property
    def conditions(self) -> dict[Location, tuple[Selector, ...]]:
        """The selectors that are not a check's, by where they are written."""
        return {
            **{("gates", name): gate.after + gate.or_after for name, gate in self.gates.items()},
            **{("interventions", index): one.after for index, one in enumerate(self.interventions)},
            **{("turns", index, "wait"): (turn.wait,) for index, turn in enumerate(self.turns) if turn.wait},
            **{("permissions", index): rule.selectors for index, rule in enumerate(self.permissions)},
        }

    @property
    def capabilities(self) -> set[Capability]:
        """What it `needs` of an agent, and what its other keys imply."""
        restarts: set[Capability] = {"resume"} if any(turn.restart for turn in self.turns) else set()
        asks: set[Capability] = {"ask"} if self.permissions else set()
        return {*self.needs, *restarts, *asks}

    @property
    def has_judge(self) -> bool:
        return self.criteria is not None or any(isinstance(need, Rating) for need in self.needed)

    @property
    def waits(self) -> dict[str, Check]:
        """The check that each `wait` implies."""
        return {
            f"wait#{number}": Awaited(wait=turn.wait, turn=number)
            for number, turn in enumerate(self.turns, 1)
            if turn.wait
        }

    @property
    def agents_tools(self) -> tuple[str, ...]:
        """`tools`, or else the work tools and those that the checks count on."""
        if self.tools is not None:
            return self.tools
        named = (
            selector.tool
            for check in self.checks.values()
            for selector in check.selectors
            # Forbidding these is sound on an agent that has neither. Any other name might be misspelt.
            if selector.tool
            and not (selector in check.forbidden and tool_key(selector.tool) in (SKILL, SUBAGENT))
        )
        awaited = (selector.tool for group in self.conditions.values() for selector in group if selector.tool)
        others = {*self.offered_by_host, *self.fakes}
        return tuple(tool for tool in dict.fromkeys((*WORK_TOOLS, *named, *awaited)) if tool not in others)

    @property
    def all_checks(self) -> dict[str, Check]:
        """With `criteria`, the answer must be accepted, unless a check expects an outcome of its own."""
        if self.criteria is None or any(check.subject == "outcome" for check in self.checks.values()):
            return self.checks | self.waits
        return {"validation-outcome": Outcome(outcome="accepted", rule=_ACCEPTED), **self.checks}

    @property
    def script_with_results(self) -> Script | None:
        """The script, told how to read the results that are plain text."""
        if self.script and (self.results.refusal or self.results.fields):
            return self.script.model_copy(update={"read": self.results.read})
        return self.script

    @property
    def needed(self) -> list[Need]:
        """The evidence that its checks and conditions need."""
        return [need for _, need in self.needed_by_turn]

    @property
    def needed_by_turn(self) -> list[tuple[int | None, Need]]:
        """Each need once, with the turn at whose end it is gathered. None is the end of the attempt."""
        checks = self.checks.values()
        conditions = [*group for group in self.conditions.values()]
        conditions += [check.when for check in checks if check.when]
        needs = [(check.turn, need) for check in checks for need in check.needs]
        needs += [(None, need) for selector in conditions for need in selector.needs]
        return [need for index, need in enumerate(needs) if need not in needs[:index]]

    @property
    def hidden(self) -> tuple[Path, ...]:
        """The folders that only its checks may read."""
        return tuple(dict.fromkeys(folder for need in self.needed for folder in need.hidden))

    @property
    def all_secrets(self) -> Secrets:
        fields = {name: self.results.fields.get(name) for name in self.secrets.fields}
        return Secrets(
            values=frozenset(self.secrets.values), patterns=frozenset(self.secrets.patterns), fields=fields
        )
