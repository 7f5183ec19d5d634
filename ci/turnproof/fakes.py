"""Fake commands and fake tools: what a scenario says of them, and which answer a call gets."""

from collections.abc import Sequence
from typing import Annotated, Any

from pydantic import AfterValidator, ConfigDict, Field

from turnproof.patterns import CommandLine, Pattern, Text, fits, shown
from turnproof.records import Authored

UNMATCHED = "turnproof has no fake answer for"


def _printable(text: str) -> str:
    if "\0" in text:
        raise ValueError("a fake command cannot print a NUL")
    return text


def _of_an_object(schema: dict[str, Any]) -> dict[str, Any]:
    if "type" not in schema and schema and "properties" not in schema:
        raise ValueError("this is a JSON Schema, so the arguments go under `properties`")
    if schema.get("type", "object") != "object":
        raise ValueError("a tool's schema has `type: object`")
    if not (isinstance(schema.get("properties", {}), dict) and isinstance(schema.get("required", []), list)):
        raise ValueError("`properties` maps names to their schemas, and `required` lists names")
    return {"type": "object", "properties": {}} | schema


class FakeAnswer(Authored):
    """What a fake command does when its arguments, joined by spaces, match the glob `args`."""

    args: str = "*"
    stdout: Annotated[str, AfterValidator(_printable)] = ""
    stderr: Annotated[str, AfterValidator(_printable)] = ""
    exit: Annotated[int, Field(ge=0, le=255)] = 0


class FakeResult(Authored):
    """What a fake tool returns when its arguments fit. An `output` that is not text is sent as JSON."""

    arguments: dict[str, Pattern] = Field(default_factory=dict)
    output: Any = ""
    ok: bool = True

    @property
    def text(self) -> str:
        return self.output if isinstance(self.output, str) else shown(self.output)


class FakeTool(Authored):
    """A tool that the host offers over MCP."""

    model_config = ConfigDict(validate_by_name=True)

    description: Text
    parameters: Annotated[dict[str, Any], AfterValidator(_of_an_object)] = Field(
        default_factory=lambda: _of_an_object({}), alias="schema"
    )
    results: Annotated[tuple[FakeResult, ...], Field(min_length=1)]

    def result_for(self, name: str, arguments: dict[str, Any]) -> FakeResult:
        if lacking := [key for key in self.parameters.get("required", ()) if key not in arguments]:
            return FakeResult(output=f"{name} needs `{lacking[0]}`.", ok=False)
        fitting = (result for result in self.results if fits(arguments, result.arguments))
        return next(fitting, FakeResult(output=f"{UNMATCHED} {name} {shown(arguments)}", ok=False))


def answer_for(name: str, args: str, answers: Sequence[FakeAnswer]) -> FakeAnswer:
    fitting = (answer for answer in answers if fits(CommandLine(args), answer.args))
    return next(fitting, FakeAnswer(stderr=f"{UNMATCHED} `{f'{name} {args}'.strip()}`\n", exit=1))
