"""The files that a short Python or Node script writes, as far as its text spells them out."""

import ast
import posixpath
import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field

Written = tuple[str, str, str]
"""A path, with the text that is replaced there and the new text. Both are empty if they are not shown."""

_TEXT = r"""['"`]([^'"`$\n]+)['"`]"""
_NODE = re.compile(rf"\b(\w+)\s*=\s*{_TEXT}|(?:write|append)FileSync\(\s*(?:{_TEXT}|(\w+))\s*,")
_PYTHON_MAY_WRITE = re.compile(r"write|dump")


def python_tree(source: str) -> ast.Module | None:
    """None if it does not compile."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source)
    except SyntaxError, ValueError, RecursionError, MemoryError:
        return None


def written_by_node(script: str) -> Iterator[Written]:
    names: dict[str, str] = {}
    for name, value, path, variable in _NODE.findall(script):
        if name:
            names[name] = value
        elif written := path or names.get(variable):
            yield written, "", ""


def written_by_python(script: str) -> list[Written]:
    """The texts are shown only if the script makes plain replacements in a single file."""
    if not (_PYTHON_MAY_WRITE.search(script) and (tree := python_tree(script))):
        return []
    reader = _PythonReader()
    try:
        reader.visit(tree)
    except RecursionError:
        return []
    paths = [] if reader.moves else [path for path in reader.written if isinstance(path, str)]
    if len(paths) == 1 and reader.only_replaces and reader.replaced:
        return [(paths[0], old, new) for old, new in reader.replaced]
    return [(path, "", "") for path in paths]


Value = str | int
"""A text or a path, or else the place of the function's parameter that will hold one."""


@dataclass
class _PythonReader(ast.NodeVisitor):
    """Reads a script from the top, and follows the names that stand for plain texts."""

    names: dict[str, list[Value]] = field(default_factory=dict)
    written: list[Value] = field(default_factory=list)
    replaced: list[tuple[str, str]] = field(default_factory=list)
    functions: dict[str, list[Value]] = field(default_factory=dict)
    """What each of the script's own functions writes."""
    only_replaces: bool = True
    moves: bool = False
    """Whether it changes its folder, so that its paths are unknown."""

    def visit_Name(self, node: ast.Name) -> None:
        if isinstance(node.ctx, ast.Store):
            self.names.pop(node.id, None)

    def visit_Assign(self, node: ast.Assign) -> None:
        self._bind(node.targets[0], node.value)

    def visit_For(self, node: ast.For) -> None:
        self._bind(node.target, node.iter)
        for statement in node.body:
            self.visit(statement)

    def visit_FunctionDef(self, node: ast.FunctionDef) -> None:
        outer = self.names, self.written
        self.names = self.names | {given.arg: [place] for place, given in enumerate(node.args.args)}
        self.functions[node.name] = self.written = []
        self.generic_visit(node)
        self.names, self.written = outer

    def visit_AugAssign(self, node: ast.AugAssign) -> None:
        self.only_replaces = False
        self.generic_visit(node)

    def visit_Add(self, _: ast.Add) -> None:
        self.only_replaces = False

    def visit_Call(self, node: ast.Call) -> None:
        self.generic_visit(node)
        match node.func, node.args:
            case ast.Attribute(attr="replace"), [old, new, *_]:
                self._replace(self._values(old), self._values(new))
            case ast.Attribute(attr="sub" | "subn"), _:
                self.only_replaces = False
            case ast.Attribute(attr="chdir"), _:
                self.moves = True
            case (ast.Attribute(attr="remove" | "unlink"), [path]) | (ast.Attribute(path, "unlink"), []):
                self.written[:] = [one for one in self.written if one not in self._values(path)]
            case ast.Attribute(path, "write_text" | "write_bytes"), _:
                self.written += self._values(path)
            case (ast.Name("open"), [path, *rest]) | (ast.Attribute(path, "open"), rest):
                modes = [*rest[:1], *(given.value for given in node.keywords if given.arg == "mode")]
                if any(str(mode)[:1] in ("w", "a", "x") for given in modes for mode in self._values(given)):
                    self.written += self._values(path)
            case ast.Name(name), given if name in self.functions:
                for one in dict.fromkeys(self.functions[name]):
                    passed = given[one : one + 1] if isinstance(one, int) else [ast.Constant(one)]
                    self.written += [value for argument in passed for value in self._values(argument)]

    def _bind(self, target: ast.expr, value: ast.expr) -> None:
        values = self._values(value)
        self.visit(value)
        self.visit(target)
        if isinstance(target, ast.Name):
            self.names[target.id] = values

    def _replace(self, old: list[Value], new: list[Value]) -> None:
        match old, new:
            case [str(before)], [str(after)]:
                self.replaced.append((before, after))
            case _:
                self.only_replaces = False

    def _values(self, node: ast.expr) -> list[Value]:
        """What an expression stands for. A list stands for each of its items."""
        match node:
            case ast.Constant(str(text)):
                return [text]
            case ast.Name(name):
                return self.names.get(name, [])
            case ast.Call(ast.Name("Path") | ast.Attribute(attr="Path"), [inner]):
                return self._values(inner)
            case ast.BinOp(folder, ast.Div(), ast.Constant(str(name))):
                return [posixpath.join(one, name) for one in self._values(folder) if isinstance(one, str)]
            case ast.List(items) | ast.Tuple(items):
                return list(dict.fromkeys(value for item in items for value in self._values(item)))
        return []
