"""One file's change as a diff in Git's form, which `git apply` takes."""

import difflib
import io
import json
from typing import NamedTuple

MAX_BYTES = 2**20
MAX_LINES = 20_000


class Side(NamedTuple):
    """`mode` is Git's. `content` is a link's target, and None for a file that is too large to keep."""

    mode: str
    content: bytes | None


def file_diff(path: str, before: Side | None, after: Side | None) -> str:
    """None is a file that is absent."""
    if before and after and before.mode[:2] != after.mode[:2]:
        return file_diff(path, before, None) + file_diff(path, None, after)
    old, new = (
        json.dumps(name, ensure_ascii=False) if not name.isprintable() else name
        for name in (f"a/{path}", f"b/{path}")
    )
    header = f"diff --git {old} {new}\n{_modes(before, after)}"
    sides = [side.content if side else b"" for side in (before, after)]
    if any(
        side is None or b"\0" in side or len(side) > MAX_BYTES or side.count(b"\n") > MAX_LINES
        for side in sides
    ):
        return f"{header}Binary files {old} and {new} differ\n"
    lines = [[line.decode(errors="replace") for line in io.BytesIO(side or b"")] for side in sides]
    diff = difflib.unified_diff(
        lines[0], lines[1], old if before else "/dev/null", new if after else "/dev/null"
    )
    return header + "".join(
        line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in diff
    )


def _modes(before: Side | None, after: Side | None) -> str:
    if before and after:
        return f"old mode {before.mode}\nnew mode {after.mode}\n" if before.mode != after.mode else ""
    return (
        f"deleted file mode {before.mode}\n" if before else f"new file mode {after.mode}\n" if after else ""
    )
