"""Keeps a case's text as text where a template puts it into a command, a regular expression or a glob."""

import glob
import re
import secrets
import shlex
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any, Literal, NamedTuple

from jinja2 import Environment, Template, meta, nodes

from turnproof.prompts import shell

Language = Literal["shell", "regex", "glob"]

FILTERS: dict[str, Callable[[Any], str]] = {
    "literally": lambda value: re.escape(str(value)),
    "in_glob": lambda value: glob.escape(str(value)),
    "quoted": lambda value: shlex.quote(str(value)),
    "as_code": str,
}
_BY_HAND = {"shell": "quoted", "regex": "literally", "glob": "in_glob"}
_LOOKS_LIKE = {"regex": re.compile(r"[|*+?\\\[^$]"), "glob": re.compile(r"[*?\[]")}
_MARK = f"\0{secrets.randbits(64)}\0"


class CaseTexts(NamedTuple):
    """The names of a case's `fields`, and of the values that are `made` of them."""

    fields: frozenset[str] = frozenset()
    made: frozenset[str] = frozenset()


def render(
    jinja: Environment,
    source: str,
    values: Mapping[str, Any],
    texts: CaseTexts,
    language: Language,
    *,
    forbids: bool = False,
) -> str:
    """Whatever is printed from the `texts` is escaped, unless the author has seen to that.

    A command or a pattern that is nothing but one field is meant as such. A pattern that `forbids` something
    would pass in silence if it were misread, so it is never guessed at. Raises ValueError.
    """
    names = texts.fields | texts.made
    parts = _marking(jinja, source, names, language).render(values, _marked=_marked).split(_MARK)
    code, printed = parts[::2], [bytes.fromhex(part).decode() for part in parts[1::2]]
    if len(printed) == 1 and not "".join(code).strip():
        if language == "shell" and not texts.made.isdisjoint(
            meta.find_undeclared_variables(jinja.parse(source))
        ):
            raise ValueError(
                "this command is made of a case's text. Add `| quoted` where its value is written"
            )
        is_either = forbids and language == "regex"
        return f"{printed[0]}|{re.escape(printed[0])}" if is_either else printed[0].join(code)
    if language == "shell":
        return shell.joined(code, printed)
    if forbids and any(map(_LOOKS_LIKE[language].search, printed)):
        raise ValueError(
            f"the case's text may be a pattern. Add `| as_code` if so, or else `| {_BY_HAND[language]}`"
        )
    escaped = [*map(FILTERS[_BY_HAND[language]], printed), ""]
    return "".join(piece + text for piece, text in zip(code, escaped, strict=True))


def uses_unquoted(jinja: Environment, source: str, names: frozenset[str]) -> bool:
    """Whether the template uses one of these values with neither `quoted` nor `as_code`."""
    return _is_text(jinja.parse(source), names, "shell")


def _is_text(node: nodes.Node, texts: frozenset[str], language: Language) -> bool:
    match node:
        case nodes.Filter(name=name) if name in ("as_code", _BY_HAND[language]):
            return False
        case nodes.CondExpr():
            return any(_is_text(branch, texts, language) for branch in (node.expr1, node.expr2) if branch)
        case nodes.Name(name=name):
            return name in texts
    return any(_is_text(child, texts, language) for child in node.iter_child_nodes())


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

    for output in list(tree.find_all(nodes.Output)):
        output.nodes = [
            nodes.Call(nodes.Name("_marked", "load"), [node], [], None, None, lineno=node.lineno)
            if _is_text(node, texts, language)
            else node
            for node in output.nodes
        ]
    return jinja.from_string(tree)
