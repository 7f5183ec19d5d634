"""The host's SQLite file: its tables, its format version and how it is opened."""

import sqlite3
from contextlib import closing
from functools import cache
from pathlib import Path
from typing import Any

from turnproof.disk import write_atomically
from turnproof.errors import UsageError
from turnproof.redaction.mask import NO_MASK, Mask

FORMAT = 1
SCHEMA = f"""
PRAGMA page_size = 1024;
PRAGMA user_version = {FORMAT};
CREATE TABLE events (seq INTEGER PRIMARY KEY, event TEXT NOT NULL);
CREATE TABLE threads (id INTEGER PRIMARY KEY, spec TEXT NOT NULL);
CREATE TABLE tasks (
    id INTEGER PRIMARY KEY, subject TEXT NOT NULL, description TEXT NOT NULL, depends_on TEXT NOT NULL,
    status TEXT NOT NULL DEFAULT 'pending', owner TEXT, claim_id TEXT, lease_end REAL NOT NULL DEFAULT 0
);
CREATE TABLE workers (
    id INTEGER PRIMARY KEY, thread TEXT NOT NULL, contract TEXT NOT NULL, goal TEXT NOT NULL,
    wakes INTEGER NOT NULL, removed INTEGER NOT NULL DEFAULT 0
);
"""


class _MaskedConnection(sqlite3.Connection):
    """Masks each text as it is stored, since a host that is killed gets no chance to afterwards."""

    mask = NO_MASK

    def execute(self, sql: str, parameters: Any = (), /) -> sqlite3.Cursor:
        return super().execute(
            sql, [self.mask.text(value) if isinstance(value, str) else value for value in parameters]
        )


def open_store(path: Path, *, durable: bool, mask: Mask = NO_MASK) -> sqlite3.Connection:
    """Every commit survives SIGKILL. Only a durable store survives a loss of power, or can be shared."""
    if not path.exists():
        write_atomically(path, _empty_database(), mode=0o600, durable=durable)  # It will hold tokens.
    db = sqlite3.connect(path, isolation_level=None, factory=_MaskedConnection)
    db.mask = mask
    try:
        if not durable:  # Exclusive locking needs no -shm file, and no lock for each commit.
            db.execute("PRAGMA locking_mode = EXCLUSIVE")
        db.execute(f"PRAGMA synchronous = {'FULL' if durable else 'OFF'}")
        (found,) = db.execute("PRAGMA user_version").fetchone()
    except sqlite3.DatabaseError as error:
        db.close()
        raise UsageError(f"{path} cannot be opened as a host's database: {error}.") from None
    if found != FORMAT:
        db.close()
        advice = "Upgrade turnproof." if found > FORMAT else "It is not a host's database."
        raise UsageError(f"{path} has format {found}, and this turnproof reads {FORMAT}. {advice}")
    return db


@cache
def _empty_database() -> bytes:
    """Copying an image costs a fraction of what running the schema does."""
    with closing(sqlite3.connect(":memory:")) as db:
        db.executescript(SCHEMA)
        image = bytearray(db.serialize())
    image[18:20] = b"\2\2"  # The header's way of saying journal_mode = WAL, which memory cannot be set to.
    return bytes(image)
