"""The files that a short Python or Node script writes, as far as its text spells them out."""

import ast
import re
import warnings
from collections.abc import Iterator

Written = tuple[str, str, str]
"""A path, with the text that is replaced there and the new text. Both are empty if they are not shown."""

_NOT_SHOWN = ("", "")
_NODE_WRITES = re.compile(r"""(?:write|append)FileSync\(\s*(?:['"`]([^'"`$\n]+)['"`]|(\w+))\s*,""")
_PYTHON_MAY_WRITE = re.compile(r"write|dump")


def python_tree(source: str) -> ast.Module | None:
    """None if it does not compile."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source)
    except SyntaxError, ValueError, RecursionError, MemoryError:
        return None


def written_by_node(script: str) -> Iterator[Written]:
    for write in _NODE_WRITES.finditer(script):
        given = rf"""\b{write[2]}\s*=\s*['"`]([^'"`$\n]+)['"`]"""
        paths = [write[1]] if write[1] else re.findall(given, script[: write.start()])[-1:]
        yield from ((path, "", "") for path in paths)


def written_by_python(script: str) -> Iterator[Written]:
    """A write is taken to save the replacements that were made since the write before it.

    If the text of one is not shown, none is given, since that one may have put back what another took out.
    """
    if not (_PYTHON_MAY_WRITE.search(script) and (tree := python_tree(script))):
        return
    names: dict[str, list[str]] = {}
    replaced: list[tuple[str, str]] = []
    nodes = [node for node in ast.walk(tree) if isinstance(node, ast.Assign | ast.For | ast.Call)]
    for node in sorted(nodes, key=_when_it_takes_effect):
        match node:
            case ast.Assign([ast.Name(name)], value) | ast.For(ast.Name(name), value):
                names[name] = _texts(value, names)
            case ast.Call(ast.Attribute(attr="replace"), [old, new, *_]):
                replaced += list(zip(_texts(old, names), _texts(new, names), strict=False)) or [_NOT_SHOWN]
            case ast.Call(ast.Attribute(attr="sub" | "subn")):
                replaced.append(_NOT_SHOWN)
            case ast.Call() if target := _target(node):
                shown = replaced if replaced and _NOT_SHOWN not in replaced else [_NOT_SHOWN]
                yield from ((path, old, new) for path in _texts(target, names) for old, new in shown)
                replaced = []


def _when_it_takes_effect(node: ast.Assign | ast.For | ast.Call) -> tuple[int, int, bool]:
    """A loop sets its variable before its body runs. The others act once their parts have."""
    part = node.iter if isinstance(node, ast.For) else node
    return part.end_lineno or 0, part.end_col_offset or 0, not isinstance(node, ast.Call)


def _target(call: ast.Call) -> ast.expr | None:
    """The path that this call writes to."""
    match call:
        case ast.Call(ast.Attribute(path, "write_text" | "write_bytes")):
            return path
        case ast.Call(ast.Name("open"), [path, *rest]) | ast.Call(ast.Attribute(path, "open"), rest):
            modes = [*rest[:1], *(given.value for given in call.keywords if given.arg == "mode")]
            if any(text[:1] in ("w", "a", "x") for mode in modes for text in _texts(mode, {})):
                return path
    return None


def _texts(value: ast.expr, names: dict[str, list[str]]) -> list[str]:
    """What an expression stands for: a text or a path, or each of those in a list."""
    match value:
        case ast.Constant(str(text)):
            return [text]
        case ast.Name(name):
            return names.get(name, [])
        case ast.Call(ast.Name("Path") | ast.Attribute(attr="Path"), [inner]):
            return _texts(inner, names)
        case ast.List(items) | ast.Tuple(items):
            return [text for item in items for text in _texts(item, {})]
    return []
