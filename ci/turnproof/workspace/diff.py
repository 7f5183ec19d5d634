"""One file's change as a unified diff, which `git apply` takes."""

import difflib
import io
import json

MAX_BYTES = 2**20
MAX_LINES = 20_000


def file_diff(path: str, before: bytes | None, after: bytes | None) -> str:
    """None is a file that is absent."""
    old, new = (
        json.dumps(name, ensure_ascii=False) if not name.isprintable() else name
        for name in (f"a/{path}", f"b/{path}")
    )
    sides = [content or b"" for content in (before, after)]
    if any(b"\0" in side or len(side) > MAX_BYTES or side.count(b"\n") > MAX_LINES for side in sides):
        return f"Binary or large files {old} and {new} differ\n"
    lines = [[line.decode(errors="replace") for line in io.BytesIO(side)] for side in sides]
    names = ("/dev/null" if before is None else old), ("/dev/null" if after is None else new)
    diff = difflib.unified_diff(lines[0], lines[1], *names)
    return "".join(
        line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in diff
    )
