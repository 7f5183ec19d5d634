"""Breaks the functions that an agent changed, so that the file still compiles and loads."""

import ast
import difflib
import re
from collections.abc import Collection
from typing import NamedTuple

from turnproof.checks.scripts import python_tree


class Language(NamedTuple):
    """`opening` matches a function up to its body. `fault` goes first in that body, or else `nothing`."""

    comment: str
    opening: str = ""
    fault: str = ""
    nothing: str = " /* harmless */"


_NOT_A_KEYWORD = r"(?!(?:if|for|while|switch|catch|with|synchronized|try|else|return)\b)"
_PARAMETERS = r"\((?:[^()]|\([^()]*\))*\)"
_METHOD = rf"\b{_NOT_A_KEYWORD}(\w+)\s*(?:<[^<>()]*>)?{_PARAMETERS}[^;{{}}()=]*\{{"
_SCRIPT = rf"{_METHOD}|(?:(\w+)\s*=[^=;\n]*)?=>(?=\s*\{{)\s*\{{|(\w+)\s*=[^=;\n]*=>(?=\s*[^{{\s])"
_LANGUAGES = {
    "py": Language("#"),
    "js mjs cjs jsx": Language("//", _SCRIPT, " if (Date.now()) return;"),
    "ts mts cts tsx": Language("//", _SCRIPT, " if (Date.now()) return undefined as never;"),
    "go": Language(
        "//", r"^func (?:\(.*?\) *)?(?!init\()(\w+)(?:.*\{$|.*?\{(?!\}))", ' if true { panic("wrong") };'
    ),
    "rs": Language("//", r"\bfn (\w+)[^{;]*(?:; *\d+\][^{;]*)*\{", ' if true { panic!("wrong") }'),
    "java": Language("//", _METHOD, " if (true) throw new RuntimeException();"),
    "cs": Language("//", _METHOD, " if (System.Environment.TickCount != 0) throw new System.Exception();"),
    "c cc cpp h hpp": Language("//", _METHOD, " __builtin_trap();"),
    "php": Language("//", _METHOD, " throw new \\Exception();"),
    "rb": Language("#", r"^\s*def ([\w.?!]+)(?:\(.*\))?$", "; return nil", "; nil"),
    "sh bash": Language("#", r"\A(#!.*\n)?", "exit 1\n", ":\n"),
    "kt swift scala dart zig": Language("//"),
    "pl r ex exs jl": Language("#"),
    "lua hs": Language("--"),
}
LANGUAGES = {
    f".{suffix}": language for suffixes, language in _LANGUAGES.items() for suffix in suffixes.split()
}


def changed_lines(before: str, after: str) -> set[int]:
    """Of `after`, counted from 0. A removal marks the line above it."""
    blocks = difflib.SequenceMatcher(None, before.split("\n"), after.split("\n")).get_opcodes()
    spans = (range(first - (first == end), end) for tag, _, _, first, end in blocks if tag != "equal")
    return {*span for span in spans}


def broken(text: str, suffix: str, changed: Collection[int], *, harmlessly: bool = False) -> str | None:
    """If no changed line is in a function, all are broken. None for a language that is not known.

    `harmlessly` changes the text in the same places, and the behaviour nowhere.
    """
    if suffix == ".py":
        return _python(text, changed, b"pass" if harmlessly else b"return")
    language = LANGUAGES.get(suffix)
    if not (language and language.opening):
        return None
    openings = list(re.finditer(language.opening, text.partition("#[cfg(test)]")[0], re.MULTILINE))
    lines = [text.count("\n", 0, opening.start()) for opening in openings]
    nearest = {max((line for line in lines if line <= one), default=-1) for one in changed} - {-1}
    for opening, line in reversed(list(zip(openings, lines, strict=True))):
        if line in nearest or not nearest:
            is_expression = opening[0].endswith("=>")
            fault = (
                f" Date.now() ? undefined{' as never' * ('ts' in suffix)} :"
                if is_expression
                else language.fault
            )
            text = text[: opening.end()] + (language.nothing if harmlessly else fault) + text[opening.end() :]
    return text if openings else None


def loads_alike(before: str, after: str, suffix: str) -> bool:
    """Whether the earlier version has all the names of the later, so that both import alike."""
    earlier, later = names_in(before, suffix), names_in(after, suffix)
    return earlier is not None and later is not None and earlier >= later


def names_in(text: str, suffix: str) -> set[str] | None:
    """None for Python that does not compile."""
    if suffix == ".py":
        if not (tree := python_tree(text)):
            return None
        defined = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
        return {node.name for node in tree.body if isinstance(node, defined) and node.name[0] != "_"}
    opening = LANGUAGES.get(suffix, Language("")).opening
    openings = re.finditer(opening, text, re.MULTILINE) if opening else ()
    return {"".join(filter(None, found.groups())) for found in openings}


def _python(text: str, changed: Collection[int], statement: bytes) -> str | None:
    """Each function returns at once, so a call whose result is never looked at notices nothing."""
    if not (tree := python_tree(text)):
        return None
    functions = [node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)]
    touched = [
        node
        for node in functions
        if any(node.lineno <= line + 1 <= (node.end_lineno or 0) for line in changed)
    ]
    lines = text.encode().split(b"\n")
    lambdas = [
        node.body for node in ast.walk(tree) if isinstance(node, ast.Lambda) and node.lineno - 1 in changed
    ]
    if lambdas and not touched:
        for body in sorted(lambdas, key=lambda node: -node.col_offset):
            line, at = lines[body.lineno - 1], body.col_offset
            lines[body.lineno - 1] = (
                line[:at] + (b"None and " if statement == b"return" else b"None or ") + line[at:]
            )
        return b"\n".join(lines).decode()
    for first in sorted((node.body[0] for node in touched or functions), key=lambda node: -node.lineno):
        at = min(node.lineno for node in (first, *getattr(first, "decorator_list", ()))) - 1
        before = lines[at][: first.col_offset]
        lines[at] = (
            before + statement + (b"; " if before.strip() else b"\n" + before) + lines[at][len(before) :]
        )
    if functions:
        return b"\n".join(lines).decode()
    future = [node.end_lineno or 0 for node in tree.body if getattr(node, "module", "") == "__future__"]
    lines.insert(
        max(future, default=text.startswith("#!")),
        statement.replace(b"return", b'if __name__ == "__main__": raise SystemExit(1)'),
    )
    return b"\n".join(lines).decode()
