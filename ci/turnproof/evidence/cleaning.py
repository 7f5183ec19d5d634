"""Finds and removes what old invocations left."""

import shutil
from pathlib import Path
from tempfile import gettempdir

from turnproof.errors import UsageError
from turnproof.evidence.folder import evidence_root, temporary_prefix
from turnproof.evidence.names import INVOCATION


def older_than(moment: float) -> list[Path]:
    """The invocations' folders to which no attempt was added since then."""
    folders = (path for path in evidence_root().glob("*") if INVOCATION.fullmatch(path.name))
    return sorted(f for f in folders if f.is_dir() and not f.is_symlink() and f.stat().st_mtime < moment)


def left_by(invocation: Path) -> list[Path]:
    """Its temporary folders, which stay if the machine went down."""
    found = Path(gettempdir()).glob(f"{temporary_prefix(invocation)}*")
    return sorted(path for path in found if path.is_dir() and not path.is_symlink())


def remove(folder: Path) -> None:
    try:
        shutil.rmtree(folder)
    except OSError as error:
        raise UsageError(f"Cannot remove {folder}: {error.strerror}. Check its permissions.") from None
