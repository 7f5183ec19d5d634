import base64
import json
import os
import sqlite3
import subprocess
from contextlib import closing

import pytest

from support.artifacts import KEY, everything_in, plan, trace, verdict
from support.disk import full_disk
from turnproof import trace as t
from turnproof.errors import Fault, UsageError
from turnproof.evidence import workspace
from turnproof.evidence.folder import Evidence, evidence_root
from turnproof.evidence.saved import read_trace
from turnproof.redaction import mask as masking

PLANNED = plan().attempts[0]


@pytest.fixture
def attempt():
    evidence = Evidence.create([KEY])
    evidence.describe_project()
    return evidence.attempt(1, PLANNED)


def test_each_invocation_has_a_new_private_folder():
    first, second = Evidence.create(), Evidence.create()
    assert first.path != second.path
    assert first.path.parent == evidence_root()
    assert [path.stat().st_mode & 0o777 for path in (first.path, second.path)] == [0o700, 0o700]


def test_an_unusable_state_folder_is_a_usage_error(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "file"))
    with pytest.raises(UsageError, match="XDG_STATE_HOME"):
        Evidence.create()


def test_a_relative_state_folder_does_not_put_evidence_in_the_project(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", "state")
    monkeypatch.setenv("HOME", str(tmp_path))
    assert evidence_root() == tmp_path / ".local/state/turnproof"


def test_the_projects_revision_and_dirty_files_are_kept(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    commit = "git -c user.name=t -c user.email=t@example.org -c commit.gpgsign=false commit -qm t"
    script = f"git init -q; touch 'a b'; git add .; {commit}; echo x > 'a b'; touch new; git rev-parse HEAD"
    head = subprocess.check_output(["sh", "-ec", script], text=True).strip()
    evidence = Evidence.create()
    evidence.describe_project()
    project = json.loads((evidence.path / "project.json").read_text())
    assert (project["revision"], project["dirty"]) == (head, ["a b", "new"])


def test_the_trace_is_saved_as_it_goes_and_read_in_order_of_time(attempt):
    events = [t.Said(at=2, text="b\u2028"), t.Said(at=2, text="a"), t.Said(at=1, text="first")]
    for event in events:
        attempt.append(event)
    assert read_trace(attempt.path) == [events[2], events[0], events[1]]


def test_half_a_surrogate_pair_does_not_lose_an_event(attempt):
    attempt.append(t.ToolCalled(call="c", tool="bash", native="bash", arguments={"command": "a\ud800"}))
    assert read_trace(attempt.path)[0].arguments == {"command": "a?"}


def test_a_torn_last_line_is_tolerated_but_other_damage_is_not(tmp_path):
    line = t.Said(at=1, text="a").model_dump_json()
    file = tmp_path / "trace.jsonl"
    file.write_text(f"{line}\n{line[:9]}")
    assert len(read_trace(tmp_path)) == 1
    file.write_text(f"{line}\n{line[:9]}\n{line}\n")
    with pytest.raises(UsageError, match=r"trace\.jsonl:2"):
        read_trace(tmp_path)
    file.write_text('{"event": "attempt-started", "format": 3}\n')
    with pytest.raises(UsageError, match="newer format"):
        read_trace(tmp_path)
    with pytest.raises(UsageError, match="Cannot read"):
        read_trace(tmp_path / "absent")


def test_a_key_is_masked_even_if_the_attempt_is_never_closed(attempt, tmp_path):
    for event in trace(KEY, base64.b64encode(KEY.encode()).decode()):
        attempt.append(event)
    attempt.write("prompt.txt", KEY)
    (tmp_path / KEY).write_text(KEY)
    attempt.keep_workspace(tmp_path, [KEY], [f"+{KEY}"])
    assert read_trace(attempt.path)[2].output == "*" * len(KEY)
    assert read_trace(attempt.path)[3].output.startswith("*" * 40)
    assert KEY not in everything_in(attempt.path) + str(list(attempt.path.rglob("*")))


def test_a_stand_in_key_does_not_damage_the_trace():
    attempt = Evidence.create(["1234", ""]).attempt(1, PLANNED)
    attempt.append(t.Settled(at=1234.5))
    attempt.close(verdict(PLANNED))
    assert read_trace(attempt.path) == [t.Settled(at=1234.5)]


def test_closing_masks_a_key_in_the_files_of_others_and_keeps_them_readable(attempt, tmp_path):
    with closing(sqlite3.connect(attempt.path / "host.db")) as db, db:
        db.execute("create table items as select ? as text", [f"a {KEY} z"])
    (attempt.path / "agent").mkdir()
    (attempt.path / "agent/wire.log").write_text("x" * (masking.CHUNK - 5) + KEY)
    (tmp_path / "outside").write_text(KEY)
    (attempt.path / "link").symlink_to(tmp_path / "outside")
    attempt.close(verdict(PLANNED, "error", message=KEY))

    assert (tmp_path / "outside").read_text() == KEY
    (attempt.path / "link").unlink()
    assert KEY[:5] not in everything_in(attempt.path)
    with closing(sqlite3.connect(attempt.path / "host.db")) as db:
        assert db.execute("select text from items").fetchone() == (f"a {'*' * len(KEY)} z",)
    assert json.loads((attempt.path / "verdict.json").read_text())["status"] == "error"


def test_the_workspace_copy_takes_only_regular_files(attempt, tmp_path):
    source, outside = tmp_path / "workspace", tmp_path / "outside"
    for file in (source / "src/a.txt", source / ".git/HEAD", outside / "private"):
        file.parent.mkdir(parents=True)
        file.write_text(file.name)
    (source / "file-link").symlink_to(outside / "private")
    (source / "folder-link").symlink_to(outside)
    os.mkfifo(source / "pipe")
    (source / "big").write_bytes(bytes(workspace.FILE_BYTES + 1))
    attempt.keep_workspace(source, [*os.listdir(source), "src/a.txt", "folder-link/private", "gone"], [])

    copy = attempt.path / "workspace"
    assert sorted(str(path.relative_to(copy)) for path in copy.rglob("*")) == ["src", "src/a.txt"]
    left_out = (attempt.path / "workspace-left-out.txt").read_text().splitlines()
    assert sorted(line.split(":")[0] for line in left_out) == ["big", "file-link", "folder-link", "pipe"]


@pytest.mark.parametrize(("limit", "kept"), [("ENTRIES", 5), ("TOTAL_BYTES", 2)])
def test_the_workspace_copy_is_bounded(attempt, tmp_path, monkeypatch, limit, kept):
    monkeypatch.setattr(workspace, limit, 5)
    for n in range(9):
        (tmp_path / str(n)).write_text("ab")
    attempt.keep_workspace(tmp_path, map(str, range(9)), [])
    assert len(list((attempt.path / "workspace").iterdir())) == kept
    assert (attempt.path / "workspace-left-out.txt").exists()


def test_a_full_disk_is_one_harness_fault_when_the_attempt_closes(attempt):
    with full_disk():
        attempt.append(t.Said(text="a"))
        attempt.write("prompt.txt", "a")
        with pytest.raises(Fault, match="Cannot save the evidence") as fault:
            attempt.close(verdict(PLANNED))
    assert fault.value.cause == "harness"
