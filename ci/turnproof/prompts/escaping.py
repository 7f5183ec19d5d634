"""Keeps a case's text as text where a template puts it into a command, a regular expression or a glob."""

import glob
import re
import secrets
import shlex
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any, Literal

from jinja2 import Environment, Template, nodes

from turnproof.prompts import shell

Language = Literal["shell", "regex", "glob"]

FILTERS: dict[str, Callable[[Any], str]] = {
    "literally": lambda value: re.escape(str(value)),
    "in_glob": lambda value: glob.escape(str(value)),
    "quoted": lambda value: shlex.quote(str(value)),
    "as_code": str,
}
_BY_HAND = {"shell": "quoted", "regex": "literally", "glob": "in_glob"}
_MARK = f"\0{secrets.randbits(64)}\0"


def render(
    jinja: Environment, source: str, values: Mapping[str, Any], texts: frozenset[str], language: Language
) -> str:
    """Whatever is printed from the values named in `texts` is escaped, unless the author has seen to that.

    A command or a regular expression that is nothing but one value is meant as such, and is left alone.
    """
    parts = _marking(jinja, source, texts, language).render(values, _marked=_marked).split(_MARK)
    code, printed = parts[::2], [bytes.fromhex(part).decode() for part in parts[1::2]]
    if language != "glob" and len(printed) == 1 and not "".join(code).strip():
        return printed[0].join(code)
    if language == "shell":
        return shell.joined(code, printed)
    escaped = [*map(FILTERS[_BY_HAND[language]], printed), ""]
    return "".join(piece + text for piece, text in zip(code, escaped, strict=True))


def _marked(value: Any) -> str:
    """What a macro or a block has printed is marked already."""
    text = str(value)
    return text if _MARK in text else f"{_MARK}{text.encode().hex()}{_MARK}"


@lru_cache(maxsize=4096)
def _marking(jinja: Environment, source: str, texts: frozenset[str], language: Language) -> Template:
    tree = jinja.parse(source)
    names = list(tree.find_all(nodes.Name))
    if any(name.name in texts for name in names):  # The template's own variables may then hold them too.
        texts |= {name.name for name in names if name.ctx != "load"}

    def is_text(node: nodes.Node) -> bool:
        match node:
            case nodes.Filter(name=name) if name in ("as_code", _BY_HAND[language]):
                return False
            case nodes.CondExpr():
                return any(is_text(branch) for branch in (node.expr1, node.expr2) if branch)
            case nodes.Name(name=name):
                return name in texts
        return any(map(is_text, node.iter_child_nodes()))

    for output in list(tree.find_all(nodes.Output)):
        output.nodes = [
            nodes.Call(nodes.Name("_marked", "load"), [node], [], None, None, lineno=node.lineno)
            if is_text(node)
            else node
            for node in output.nodes
        ]
    return jinja.from_string(tree)
