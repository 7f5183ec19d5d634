"""A bounded copy of a workspace. The agent controls its entries, so none is trusted."""

import os
from collections import deque
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from turnproof.disk import read_untrusted
from turnproof.redaction.mask import Mask

ENTRIES = 2000
FILE_BYTES = 2**20
TOTAL_BYTES = 16 * 2**20
PATH_LENGTH = 512


def copy_workspace(source: Path, target: Path, mask: Mask) -> list[str]:
    """Copy regular files, shallow ones first. Returns what was left out, and why."""
    left_out: list[str] = []
    room = TOTAL_BYTES
    target.mkdir(exist_ok=True)
    entries = _walk(source, left_out)
    for name, entry in islice(entries, ENTRIES):
        copy = target / os.fsdecode(mask(os.fsencode(name)))
        if entry.is_dir(follow_symlinks=False):
            copy.mkdir(exist_ok=True)
        elif isinstance(content := _read(entry, min(room, FILE_BYTES)), str):
            left_out.append(f"{name}: {content}")
        else:
            copy.write_bytes(mask(content))
            room -= len(content)
    if next(entries, None):
        left_out.append(f"everything after the first {ENTRIES} entries")
    return left_out


def _walk(root: Path, left_out: list[str]) -> Iterator[tuple[str, os.DirEntry[str]]]:
    folders = deque([] if root.is_symlink() else [""])
    while folders:
        folder = folders.popleft()
        try:
            with os.scandir(root / folder) as listing:
                entries = [entry for entry in islice(listing, ENTRIES + 2) if entry.name != ".git"]
        except OSError as error:
            left_out.append(f"{folder or '.'}: {error.strerror}")
            continue
        for entry in entries:
            name = folder + entry.name
            if len(os.fsencode(name)) > PATH_LENGTH:
                left_out.append(f"{name}: too deep")
                continue
            if entry.is_dir(follow_symlinks=False):
                folders.append(f"{name}/")
            yield name, entry


def _read(entry: os.DirEntry[str], limit: int) -> bytes | str:
    """The file's content, or why it is not copied."""
    if not entry.is_file(follow_symlinks=False):
        return "a symbolic link" if entry.is_symlink() else "not a regular file"
    try:
        if (size := entry.stat(follow_symlinks=False).st_size) > limit:
            return f"too large ({size} bytes)"
        return read_untrusted(entry.path, size)  # It may have been replaced since it was listed.
    except OSError as error:
        return str(error.strerror)
