"""Names for folders and files, distinct between invocations and legal in an uploaded artifact."""

import re
import secrets
import time
from datetime import datetime
from pathlib import Path

from turnproof.verdict import Planned

INVOCATION = re.compile(r"\d{8}T\d{6}Z-[0-9a-f]{12}")


def new_invocation(parent: Path, mode: int = 0o777) -> Path:
    """Make a folder that no other invocation has. Names sort by the time at which they were made."""
    seconds, nanoseconds = divmod(time.time_ns(), 10**9)
    started = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime(seconds))
    folder = parent / f"{started}-{nanoseconds >> 14:04x}{secrets.token_hex(4)}"
    parent.mkdir(mode, parents=True, exist_ok=True)
    folder.mkdir(mode)
    return folder


def file_name(number: int, planned: Planned) -> str:
    """Legal on every file system and in an uploaded artifact. The number keeps it distinct."""
    return f"{number:04}-{slug(planned.name)[:120]}"


def diff_beside(trace_file: str) -> str:
    """Where an output folder keeps the diff of the attempt that has this trace."""
    return f"diffs/{Path(trace_file).stem}.diff"


def started(invocation: str) -> datetime | None:
    try:
        return datetime.strptime(invocation.partition("-")[0], "%Y%m%dT%H%M%S%z")
    except ValueError:
        return None


def slug(name: str) -> str:
    return "-".join(re.findall("[A-Za-z0-9]+", name))
