"""What a scenario's user does: the turns, and the answers to the agent's requests."""

from typing import Any, Literal, Self

from pydantic import Field, model_validator

from turnproof.agents.permissions import Permission
from turnproof.checks.selectors import Selected, Selection, Selector
from turnproof.patterns import Text
from turnproof.records import Authored
from turnproof.toolnames import tool_key


class Turn(Authored):
    """It begins once the agent has settled."""

    say: Text | None = None
    restart: Literal[True] | None = Field(None, description="End the agent, and resume its session")
    wait: Selected | None = Field(None, description="Say nothing until this has happened")

    @model_validator(mode="before")
    @classmethod
    def _is_no_other_thing(cls, written: Any) -> Any:
        if isinstance(written, str):
            raise ValueError("write `say:` before the text")
        if isinstance(written, dict) and "script" in written:
            raise ValueError("the scenario has one `script`. Give it a part with `turn: N` and `steps`")
        if isinstance(written, dict) and "case" in written:
            raise ValueError("`case` goes on a check, a part of a script, a mutant or a variant")
        return written

    @model_validator(mode="after")
    def _does_one_thing(self) -> Self:
        if [self.say, self.restart, self.wait].count(None) != 2:
            raise ValueError("a turn has exactly one of `say`, `restart` and `wait`")
        return self

    @property
    def kind(self) -> Literal["say", "restart", "wait"]:
        return "say" if self.say else "restart" if self.restart else "wait"


class PermissionRule(Authored):
    """Answers the requests about a tool's calls, or the `asked` events, that it selects."""

    allow: Selection | None = None
    deny: Selection | None = None
    answer: str | None = Field(None, description="The option to choose, or the text to enter")

    @model_validator(mode="after")
    def _selects_requests(self) -> Self:
        if (self.allow is None) == (self.deny is None):
            raise ValueError("give one of `allow` and `deny`")
        for selector in self.selectors:
            if selector.event not in (None, "asked"):
                raise ValueError("select a tool, or `{event: asked}`")
            later = {"ok", "output", "allowed", "answer"} & selector.wanted.keys()
            if later or selector.thread or selector.trigger:
                raise ValueError("a request is told only by its tool, arguments, kind, text and options")
        return self

    @property
    def selectors(self) -> tuple[Selector, ...]:
        return self.allow or self.deny or ()

    @property
    def for_driver(self) -> list[Permission]:
        return [
            Permission(
                tool=selector.tool and tool_key(selector.tool),
                fields=selector.wanted,
                allowed=bool(self.allow),
                answer=self.answer,
            )
            for selector in self.selectors
        ]
