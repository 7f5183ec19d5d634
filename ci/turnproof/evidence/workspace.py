"""A bounded copy of a workspace's files. The agent controls them, so none is trusted."""

import os
import stat
from collections.abc import Iterable
from pathlib import Path

from turnproof.disk import parent_of, read_untrusted
from turnproof.redaction.mask import Mask

ENTRIES = 2000
FILE_BYTES = 2**20
TOTAL_BYTES = 16 * 2**20
PATH_LENGTH = 512


def copy_workspace(source: Path, paths: Iterable[str], target: Path, mask: Mask) -> list[str]:
    """Copy the regular files among `paths`, in their order. Returns what was left out, and why."""
    left_out: list[str] = []
    seen: set[str] = set()
    room = TOTAL_BYTES
    target.mkdir(exist_ok=True)
    for path in paths:
        if path in seen:
            continue
        if len(seen) == ENTRIES:
            return [*left_out, f"everything after the first {ENTRIES} entries"]
        seen.add(path)
        content = _read(source, path, min(room, FILE_BYTES))
        if isinstance(content, str):
            left_out.append(f"{path}: {content}")
        elif content is not None:
            copy = target / os.fsdecode(mask(os.fsencode(path)))
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(mask(content))
            room -= len(content)
    return left_out


def _read(root: Path, path: str, limit: int) -> bytes | str | None:
    """The file's content, or why it is not copied. None for a folder, and for what is not there."""
    if len(os.fsencode(path)) > PATH_LENGTH:
        return "too deep"
    try:
        with parent_of(root, path) as (folder, name):
            found = os.stat(name, dir_fd=folder, follow_symlinks=False)
            if stat.S_ISDIR(found.st_mode):
                return None
            if not stat.S_ISREG(found.st_mode):
                return "a symbolic link" if stat.S_ISLNK(found.st_mode) else "not a regular file"
            if found.st_size > limit:
                return f"too large ({found.st_size} bytes)"
            return read_untrusted(name, found.st_size, folder)  # It may have been replaced by now.
    except FileNotFoundError, NotADirectoryError:
        return None
    except OSError as error:
        return str(error.strerror)
