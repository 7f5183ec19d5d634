"""Declares a tool that turnproof itself offers, and holds a model's arguments to that declaration."""

from typing import Any

from turnproof.models.conversation import Tool

_TYPES: dict[str, tuple[type, ...]] = {"string": (str,), "number": (int, float), "boolean": (bool,)}


class BadArguments(ValueError):
    """The message never repeats a value, which may be a secret."""


def tool(name: str, description: str, *, optional: tuple[str, ...] = (), **fields: dict[str, Any]) -> Tool:
    required = [field for field in fields if field not in optional]
    return Tool(name, description, {"type": "object", "properties": fields, "required": required})


def text(description: str) -> dict[str, Any]:
    return {"type": "string", "description": description}


def checked(tool: Tool, arguments: dict[str, Any]) -> dict[str, Any]:
    """The tool's own arguments. Models add others, send null for those left out, and the id "1" as 1."""
    taken = {}
    for name, schema in tool.parameters["properties"].items():
        value = arguments.get(name)
        if name == "id" and type(value) is int:
            value = str(value)
        if value is None and name not in tool.parameters["required"]:
            continue
        if type(value) not in _TYPES[schema["type"]]:
            raise BadArguments(f"{tool.name} needs `{name}` to be a {schema['type']}.")
        if value not in schema.get("enum", [value]):
            raise BadArguments(f"`{name}` must be one of {', '.join(schema['enum'])}.")
        taken[name] = value
    return taken
