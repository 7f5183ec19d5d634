"""What a scenario file may say. docs/scenarios.md is the reference."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    Field,
    NonNegativeFloat,
    PlainValidator,
    model_validator,
)

from turnproof.agents.driver import WORK_TOOLS, Capability
from turnproof.checks.check import Check
from turnproof.checks.effects import Outcome
from turnproof.checks.globs import WorkspacePath
from turnproof.checks.kinds import AnyCheck
from turnproof.checks.needs import Need
from turnproof.checks.selectors import Selector
from turnproof.checks.transcript import Results
from turnproof.host.tools import TASK_TOOLS
from turnproof.models.script import Script
from turnproof.patterns import Id, Regex, Text, not_blank
from turnproof.records import Authored
from turnproof.redaction.collect import Secrets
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


def _an_event(selector: Selector) -> Selector:
    if selector.event is None:
        raise ValueError("a condition is an event, such as `{event: run-ended}`")
    return selector


TextOrSource = Annotated[str | Source, PlainValidator(_text_or_source, str | Source)]
Instruction = Annotated[TextOrSource, AfterValidator(_not_blank)]
Condition = Annotated[Selector, AfterValidator(_an_event)]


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
    after: tuple[Condition, ...] = ()
    or_after: tuple[Condition, ...] = ()


class Intervention(Authored):
    """Something done to the attempt, once, when all of `after` have been seen.

    With `hold`, the first model request whose new text matches is held back until it is done.
    """

    do: Literal["kill-agent", "kill-host", "cancel"]
    after: tuple[Condition, ...] = ()
    hold: Regex | None = None


class DeclaredSecrets(Authored):
    """What is redacted beside keys, tokens and claimIds. `fields` are fields of any tool's result."""

    values: tuple[str, ...] = ()
    patterns: tuple[Regex, ...] = ()
    fields: tuple[Text, ...] = ()


class Variant(Authored):
    """Another script: a whole one, or the scenario's with steps replaced or inserted, by their labels."""

    script: Script | None = None
    replace: dict[str, Script] = Field(default_factory=dict)
    before: dict[str, Script] = Field(default_factory=dict)
    after: dict[str, Script] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _changes_something(self) -> Self:
        if (self.script is not None) == bool(self.replace or self.before or self.after):
            raise ValueError("give either a whole `script`, or any of `replace`, `before` and `after`")
        return self


class Mutant(Variant):
    caught_by: str


class Scenario(Authored):
    """The world that the agent starts in, what it is told, the checks, and a script."""

    extends: str | None = Field(None, description="A file, or a built-in scenario such as backlog/receipt")
    description: str = ""
    tags: tuple[str, ...] = ()
    values: dict[Name, TextOrSource] = Field(default_factory=dict)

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

    goal: Instruction | None = Field(
        None, description="Wakes a backlog worker, with the execution contract first"
    )
    wakes: Natural = 2
    prompt: Instruction | None = Field(None, description="Starts a plain thread")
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
        if self.host_tools is not None:
            return self.host_tools
        return TASK_TOOLS if self.goal is not None else ()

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
        return tuple(
            tool for tool in dict.fromkeys((*WORK_TOOLS, *named)) if tool not in self.offered_by_host
        )

    @property
    def all_checks(self) -> dict[str, Check]:
        """With `criteria`, the answer must be accepted, unless a check expects an outcome of its own."""
        if self.criteria is None or any(check.subject == "outcome" for check in self.checks.values()):
            return self.checks
        return {"validation-outcome": Outcome(outcome="accepted", rule=_ACCEPTED), **self.checks}

    @property
    def script_with_results(self) -> Script | None:
        """The script, told how to read the results that are plain text."""
        if self.script and (self.results.refusal or self.results.fields):
            return self.script.model_copy(update={"read": self.results.read})
        return self.script

    @property
    def needed(self) -> list[Need]:
        """The evidence that its checks need."""
        return [need for check in self.checks.values() for need in check.needs]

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
