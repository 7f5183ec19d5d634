import signal
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from turnproof.errors import Fault, UsageError
from turnproof.host.journal import BATCH, Journal
from turnproof.host.store import open_store
from turnproof.trace import DeliveryChanged, RunEnded, RunStarted, Said, ThreadStarted


@pytest.fixture
def journal(tmp_path):
    with closing(Journal(open_store(tmp_path / "host.db", durable=False))) as journal:
        journal.emit(ThreadStarted(thread="1"))
        yield journal


def test_the_file_is_private_sound_and_in_wal_mode(tmp_path, journal):
    assert {path.stat().st_mode & 0o777 for path in tmp_path.iterdir()} == {0o600}
    assert journal.db.execute("PRAGMA journal_mode").fetchone() == ("wal",)
    assert journal.db.execute("PRAGMA integrity_check").fetchone() == ("ok",)


def test_a_newer_format_and_a_foreign_file_are_refused(tmp_path):
    with closing(sqlite3.connect(tmp_path / "newer")) as db:
        db.execute("PRAGMA user_version = 2")
    with pytest.raises(UsageError, match="Upgrade turnproof"):
        open_store(tmp_path / "newer", durable=True)
    (tmp_path / "notes").write_text("These are notes, not a database." * 10)
    with pytest.raises(UsageError, match="cannot be opened"):
        open_store(tmp_path / "notes", durable=True)


def test_sigkill_keeps_each_commit_and_no_part_of_an_open_transaction(tmp_path):
    program = """
import os, pathlib, sys
from turnproof.host.journal import Journal
from turnproof.host.store import open_store
from turnproof.trace import ThreadStarted
journal = Journal(open_store(pathlib.Path(sys.argv[1]), durable=False))
journal.emit(ThreadStarted(thread="1"))
with journal.transaction():
    journal.emit(ThreadStarted(thread="2"))
    os.kill(os.getpid(), 9)
"""
    assert subprocess.run([sys.executable, "-c", program, tmp_path / "db"]).returncode == -signal.SIGKILL
    with closing(Journal(open_store(tmp_path / "db", durable=False))) as journal:
        assert list(journal.threads) == ["1"]


@pytest.mark.parametrize(
    "events",
    [
        [RunEnded(thread="1", run=1, outcome="completed")],
        [RunStarted(thread="1", run=1, trigger="notification")] * 2,
        [DeliveryChanged(thread="1", child="2", state="delivered")],
        [DeliveryChanged(thread="1", child="2", state=state) for state in ("pending", *["acknowledged"] * 2)],
    ],
)
def test_an_illegal_transition_is_never_stored(journal, events):
    for event in events[:-1]:
        journal.emit(event)
    with pytest.raises(Fault, match="cannot go from"):
        journal.emit(events[-1])
    assert journal.db.execute("SELECT count(*) FROM events").fetchone() == (len(events),)


def test_an_append_does_no_more_work_in_a_long_thread(journal):
    def instructions():
        steps = []
        journal.db.set_progress_handler(lambda: steps.append(1), 1)
        journal.emit(Said(thread="1", text="x"))
        journal.db.set_progress_handler(None, 1)
        return len(steps)

    short = instructions()
    for _ in range(5000):
        journal.emit(Said(thread="1", text="x"))
    assert instructions() <= short


@pytest.mark.anyio
async def test_a_subscriber_gets_each_event_after_its_number_once_and_in_order(journal):
    for number in range(BATCH + 10):
        journal.emit(Said(thread="1", text=str(number)))
    numbers = []
    async for seq, event in journal.subscribe(5):
        numbers.append(seq)
        if event.text == str(BATCH + 9):
            journal.emit(Said(thread="1", text="live"))
        elif event.text == "live":
            journal.close()
    assert numbers == list(range(6, BATCH + 13))
