"""The calls in a script of Codex's code mode, as far as its text shows them. The script is never run."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from turnproof.models import patches

_STRING = r""""(?:[^"\\\n]++|\\.)*+"|'(?:[^'\\\n]++|\\.)*+'|`(?:[^`\\]++|\\.)*+`"""
_TOKEN = re.compile(rf"(?P<string>{_STRING})|//[^\n]*|\btools\.(?P<tool>\w+)\s*\(", re.DOTALL)
_COMMAND = re.compile(rf"""\s*\{{[^{{}}]{{0,400}}?\bcmd["']?\s*:\s*({_STRING})\s*[,}}]""", re.DOTALL)
_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|.)", re.DOTALL)
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "b": "\b", "f": "\f", "v": "\v", "\n": ""}


class CallInScript(NamedTuple):
    """It is not `exact` if the script works its arguments out. They are then the whole script."""

    name: str
    arguments: dict[str, Any] | str
    exact: bool


def calls_in(script: str) -> Iterator[CallInScript]:
    for token in _TOKEN.finditer(script):
        if (string := token["string"]) and string[1:].lstrip().startswith("*** Begin Patch"):
            yield CallInScript(patches.TOOL, _text(string), True)
        elif token["tool"] == "exec_command":
            found = _COMMAND.match(script, token.end())
            exact = bool(found and not (found[1].startswith("`") and "${" in found[1]))
            yield CallInScript("exec_command", {"cmd": _text(found[1]) if found and exact else script}, exact)
        elif token["tool"] and not (token["tool"] == patches.TOOL and "*** Begin Patch" in script):
            yield CallInScript(token["tool"], script, False)


def _text(literal: str) -> str:
    def unescaped(escape: re.Match[str]) -> str:
        return chr(int(escape[1][1:], 16)) if len(escape[1]) > 1 else _ESCAPES.get(escape[1], escape[1])

    # This joins the halves of a surrogate pair, and replaces one that is alone.
    return _ESCAPE.sub(unescaped, literal[1:-1]).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
