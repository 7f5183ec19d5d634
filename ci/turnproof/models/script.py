"""What the scripted model does: the short form that a scenario writes, and the models that it is read into.

`Script.model_validate` takes the written form and `model_dump` gives it back. An error's location is a
path in the written form.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from pydantic import Field, GetJsonSchemaHandler, ValidationError, model_serializer, model_validator
from pydantic_core import CoreSchema, InitErrorDetails

from turnproof.documents import Location
from turnproof.models import templates
from turnproof.records import Authored

ResultReader = Callable[[str, str], dict[str, str] | None]
"""From a tool's name and result to the fields in its text, or to None when it is a refusal."""
_STEP = "a step is one tool with its arguments (`TaskGet: {id: '1'}`), `say: TEXT`, or a list of those"


class ScriptedCall(Authored):
    """With `each`, one call is made for each distinct match in the newest messages, as `item`."""

    tool: str
    arguments: dict[str, Any] = Field(default_factory=dict)
    each: str | None = None


class Step(Authored):
    """One model response."""

    say: str = ""
    calls: tuple[ScriptedCall, ...] = ()


class Part(Authored):
    """Plays from the newest message that matches `when`; with no `when`, from the newest user message.

    A part with a `turn` plays only during that turn, and then comes before the others.
    """

    when: str | None = None
    turn: int | None = None
    steps: tuple[Step, ...] = ()


class Script(Authored):
    """`given` are the fields of a case, which are not random, and so need not be found in the request."""

    parts: tuple[Part, ...]
    read: ResultReader | None = None
    given: dict[str, str] = Field(default_factory=dict)

    @model_validator(mode="before")
    @classmethod
    def _read(cls, written: Any) -> Any:
        match written:
            case {"parts": [Part(), *_] | ()}:
                return written
            case [*items] if any(map(_is_part, items)):
                return {"parts": tuple(_parts(items))}
            case [*items]:
                return {"parts": (Part(steps=_steps(items, ())),)}
        raise ValueError("a script is a list of steps, or a list of parts with `when` and `steps`")

    @model_serializer
    def _write(self) -> list[Any]:
        match self.parts:
            case [Part(when=None, turn=None, steps=steps)]:
                return [_written(step) for step in steps]
        return [
            part.model_dump(exclude={"steps"}, exclude_none=True) | {"steps": list(map(_written, part.steps))}
            for part in self.parts
        ]

    @classmethod
    def __get_pydantic_json_schema__(cls, _: CoreSchema, __: GetJsonSchemaHandler) -> dict[str, Any]:
        def only(properties: dict[str, Any], required: str) -> dict[str, Any]:
            closed = {"required": [required], "additionalProperties": False}
            return {"type": "object", "properties": properties, **closed}

        def listed(item: dict[str, Any]) -> dict[str, Any]:
            return {"type": "array", "items": item}

        regex = {"type": "string", "format": "regex"}
        call = {
            "description": "A tool and its arguments",
            "type": "object",
            "properties": {"each": regex, "say": False, "when": False, "steps": False},
            "additionalProperties": {"type": ["object", "null"]},
            "if": {"required": ["each"]},
            "then": {"minProperties": 2, "maxProperties": 2},
            "else": {"minProperties": 1, "maxProperties": 1},
        }
        action = {"anyOf": [only({"say": {"type": "string"}}, "say"), call]}
        steps = listed({"anyOf": [action, listed(action) | {"minItems": 1}]})
        conditions = {"when": regex, "turn": {"type": "integer", "minimum": 1}, "case": {"type": "object"}}
        parts = listed(only(conditions | {"steps": steps}, "steps"))
        return {"description": "What the scripted model does in a rehearsal", "anyOf": [steps, parts]}


@contextmanager
def _at(*location: str | int) -> Iterator[None]:
    """Give the block's ValueError a place in the written form."""
    try:
        yield
    except ValueError as error:
        details = InitErrorDetails(type="value_error", loc=location, input=None, ctx={"error": error})
        raise ValidationError.from_exception_data("Script", [details], hide_input=True) from None


def _is_part(item: Any) -> bool:
    return isinstance(item, dict) and ("steps" in item or "when" in item)


def _parts(items: list[Any]) -> Iterator[Part]:
    conditions: set[tuple[str | None, int | None]] = set()
    for index, item in enumerate(items):
        with _at(index):
            if not _is_part(item):
                raise ValueError("steps and parts cannot be mixed; put this under a part's `steps`")
            if item.keys() - {"when", "turn"} != {"steps"} or not isinstance(item["steps"], list | tuple):
                raise ValueError("a part has a list of `steps`, and may have `when`, `turn` and `case`")
            if (turn := item.get("turn")) is not None and (type(turn) is not int or turn < 1):
                raise ValueError("a `turn` is a whole number from 1")
        with _at(index, "when"):
            when = _regex(item["when"]) if "when" in item else None
            if (when, turn) in conditions:
                raise ValueError("an earlier part has the same `when`, or none too, so this one never plays")
        conditions.add((when, turn))
        yield Part(when=when, turn=turn, steps=_steps(item["steps"], (index, "steps")))


def _steps(items: Sequence[Any], location: Location) -> tuple[Step, ...]:
    return tuple(_step(item, (*location, index)) for index, item in enumerate(items))


def _step(item: Any, location: Location) -> Step:
    if isinstance(item, list | tuple) and item:
        actions = [_action(action, (*location, index)) for index, action in enumerate(item)]
    else:
        actions = [_action(item, location)]
    return Step(
        say="\n".join(action for action in actions if isinstance(action, str)),
        calls=tuple(action for action in actions if isinstance(action, ScriptedCall)),
    )


def _action(item: Any, location: Location) -> str | ScriptedCall:
    with _at(*location):
        keys = [key for key in item if key != "each"] if isinstance(item, dict) else []
        if len(keys) != 1 or not isinstance(tool := keys[0], str) or _is_part(item):
            raise ValueError(_STEP)
    with _at(*location, tool):
        templates.check(value := item[tool])
        if tool == "say":
            if not isinstance(value, str) or "each" in item:
                raise ValueError("`say` takes text, and no `each`")
            return str(value)
        if not isinstance(value, dict | None):
            raise ValueError("a tool's arguments are a mapping; write `{}` for none")
    with _at(*location, "each"):
        each = _regex(item["each"]) if "each" in item else None
    return ScriptedCall(tool=tool, arguments=value or {}, each=each)


def _regex(written: Any) -> str:
    if not isinstance(written, str):
        raise ValueError("a regular expression is text; put it in quotes")
    return templates.regex(written).pattern


def _written(step: Step) -> Any:
    actions: list[dict[str, Any]] = [{"say": step.say}] if step.say or not step.calls else []
    for call in step.calls:
        actions.append({call.tool: call.arguments} | ({} if call.each is None else {"each": call.each}))
    return actions[0] if len(actions) == 1 else actions
