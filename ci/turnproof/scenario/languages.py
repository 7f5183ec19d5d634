"""Which keys of a scenario hold a shell command, a regular expression or a glob."""

from functools import reduce
from operator import getitem
from typing import Any

from turnproof.documents import Document, Location
from turnproof.prompts.escaping import Language


def language_at(location: Location, document: Document) -> Language | None:
    """None for plain text. A glob of files is left out, since it also matches the file of its very name."""
    match location:
        case ("files", *_):
            return None
        case ("setup",) | ("checks", _, "command" | "using"):
            return "shell"
        case (*_, "matches") | ("interventions", _, "hold") | ("secrets", "patterns", _):
            return "regex"
        case ("checks", _, "tests"):
            return "regex"
        case ("fakes", _, int(), "args"):
            return "glob"
        case (*selector, "arguments", "args"):
            data: Any = document.data
            owner = reduce(getitem, selector, data)
            tool = owner.get("every", owner)
            tool = tool.get("tool") if isinstance(tool, dict) else tool
            return "glob" if isinstance((data.get("fakes") or {}).get(str(tool)), list) else None
    return None
