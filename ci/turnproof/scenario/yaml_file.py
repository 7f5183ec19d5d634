"""Reads YAML 1.2 into a Document, within limits."""

import re
from functools import lru_cache
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, SequenceNode

from turnproof.documents import Document, Location, Place, read_bytes

MAX_DEPTH = 32
MAX_NODES = 20_000
_CORE = "tag:yaml.org,2002:"


def read_yaml(path: Path) -> Document:
    document = Document({}, {(): Place(path, 1)})
    try:
        root = _composed(read_bytes(path))
    except MarkedYAMLError as error:
        # The library's own message quotes the line, which may hold a secret.
        line = (error.problem_mark or error.context_mark).line + 1
        fix = "Use plain spaces and no tabs, and quote text that holds `: ` or starts with a sign"
        problem = re.sub(r"(undefined (?:alias|tag handle)) .*", r"\1", str(error.problem))
        raise Place(path, line).refusal((), f"not valid YAML: {problem}. {fix}.") from None
    except YAMLError:
        raise document.refusal(
            (), "not UTF-8 text, or it holds control characters. Save it as UTF-8."
        ) from None
    except RecursionError:
        raise document.refusal((), f"nested deeper than the limit of {MAX_DEPTH} levels.") from None
    if not isinstance(root, MappingNode):
        raise document.refusal((), "the file must hold keys and values, such as `prompt:` and `checks:`.")
    document.data = _plain(root, (), document)
    return document


@lru_cache(maxsize=256)
def _composed(content: bytes) -> object:
    """Parsing is most of what loading costs. A suite extends the same few files, and pytest loads twice."""
    return YAML(typ="safe", pure=True).compose(content)


def _plain(node: Node, location: Location, document: Document) -> Any:
    if len(location) > MAX_DEPTH:
        raise document.refusal(location[:3], f"nested deeper than the limit of {MAX_DEPTH} levels.")
    if len(document.places) > MAX_NODES:
        raise document.refusal(
            location[:1], f"more than the limit of {MAX_NODES} values, with aliases expanded."
        )
    if not str(node.tag).startswith(_CORE) or "python" in str(node.tag):
        raise document.refusal(
            location, "tags are not supported. Put quotes round text that starts with `!`."
        )

    def child(key: str | int, marker: Node, value: Node) -> Any:
        place = Place(document.places[()].file, marker.start_mark.line + 1)
        if (earlier := document.places.setdefault((*location, key), place)) is not place:
            raise place.refusal(
                (*location, key), f"this key is already on line {earlier.line}. Keep one of them."
            )
        return _plain(value, (*location, key), document)

    if isinstance(node, SequenceNode):
        return [child(index, item, item) for index, item in enumerate(node.value)]
    if not isinstance(node, MappingNode):
        value = _scalar(str(node.tag).removeprefix(_CORE), node.value)
        is_of_a_case = location[:1] == ("cases",) or "case" in location[2:3]  # `1.10` must not become 1.1.
        return node.value if is_of_a_case and isinstance(value, float) else value
    if not all(isinstance(key.value, str) for key, _ in node.value):
        raise document.refusal(location, "a key must be text. Put quotes round text that starts with `{{`.")
    mapping = {key.value: child(key.value, key, value) for key, value in node.value}
    merged = mapping.pop("<<", {})
    if not isinstance(merged, dict):
        raise document.refusal((*location, "<<"), "merge one mapping at a time.")
    return merged | mapping


def _scalar(tag: str, text: str) -> Any:
    """Only what JSON would take for a number is one, so `010`, `1_000` and a date stay as they were typed."""
    match tag:
        case "null":
            return None
        case "bool" if text.lower() in ("true", "false"):
            return text.lower() == "true"
        case "int" | "float" if re.fullmatch(
            r"-?(0|[1-9][0-9]{0,30})(\.[0-9]+)?([eE][+-]?[0-9]{1,2})?", text
        ):
            return int(text) if text.lstrip("-").isdigit() else float(text)
    return text
