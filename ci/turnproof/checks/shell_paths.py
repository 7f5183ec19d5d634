"""The file that a word of a shell command names."""

import posixpath
import re

from turnproof.checks.simple_commands import OUTSIDE, Simple, joined
from turnproof.checks.transcript import Call

WORKSPACE = re.compile(r"(?:/[^\s'\"]*/turnproof-[\w-]+(?:/\w+)?|/turnproof)/workspace")
"""An attempt's workspace as its agent sees it, with or without namespaces."""


def path_named(word: str, simple: Simple, call: Call) -> str:
    """Relative to the workspace, if it is known to be there. A session's is where its shell stood."""
    folder = joined(joined(call.folder or "", str(call.arguments.get("workdir") or "")), simple.folder)
    path = posixpath.normpath(joined(folder, word))
    root = found[0] if (found := WORKSPACE.match(path)) else call.folder
    return path.removeprefix(f"{root}/") if root else path


def is_in_the_workspace(path: str) -> bool:
    return not path.startswith((*OUTSIDE, "../"))
