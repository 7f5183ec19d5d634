"""No check passes on a session, or fails on it, for want of evidence."""

import pytest

from support.session_files import Call, Prompt, atif, bash, check, claude, edit, pi, save
from turnproof.checks.kinds import KINDS

WORK = (Prompt("Go."), edit("a.py"), bash("pytest", "1 passed"), "Done.")
NO_RM = {"never": {"tool": "bash", "arguments": {"command": {"contains": "rm"}}}}
DECIDED = {
    "first": {"first": "edit"},
    "order": {"order": ["edit", "bash"]},
    "count": {"count": {"event": "model-responded", "model": "opus"}, "exactly": 3},
    "never": NO_RM,
    "every": {"every": "edit", "arguments": {"path": "a.py"}},
    "runs": {"runs": 1},
    "answer": {"answer": ["Done"], "turn": 1},
    "spends": {"spends": {"tokens": 315, "seconds": 60}},
    "avoids": {"avoids": "untested-edit"},
    "python": {"python": "own.py:calls"},
}
UNDECIDED = {
    "file": {"file": "a.py", "contains": "a"},
    "unchanged": {"unchanged": ["b.py"]},
    "only": {"only": ["a.py"]},
    "changes_between": {"changes_between": ["edit", "bash"]},
    "validates": {"validates": "a.py"},
    "command": {"command": "true"},
    "task": {"task": 1, "status": "completed"},
    "outcome": {"outcome": "skipped"},
    "sent": {"sent": ["Go."]},
    "judged": {"judged": "It is kind."},
    "cost": {"spends": {"cost": 1}},
    "no-change": {"never": {"event": "workspace-changed"}},
    "a-change": {"count": {"event": "workspace-changed"}, "at_least": 1},
    "no-question": {"never": {"event": "asked"}},
    "no-crash": {"never": {"event": "extension-failed"}},
    "unconfined": {"never": {"event": "agent-ready", "protections": {"contains": "files"}}},
    "conditional": {"runs": 2, "when": {"event": "task-changed"}},
    "later": {"runs": 1, "turn": 2},
    "fake": {"never": "gh"},
    "random": {"never": {"event": "said", "text": {"contains": "{{ word }}"}}},
    **{name: {"python": f"own.py:{name}"} for name in ("changes", "walks", "of_the_whole")},
}
OWN = """
from turnproof.checks.check import Breach
def calls(seen): return None if seen.calls else Breach("a call", "none")
def changes(seen): return Breach("no change", "one") if seen.changes() else None
def walks(seen): return next((Breach("", "") for m in seen.moments if m.event.event == "asked"), None)
def of_the_whole(seen): return None if seen.whole.of_kind("loaded") else Breach("a plugin", "none")
"""


def outcomes(attempt):
    return attempt["passedChecks"], attempt["failedChecks"], attempt["undecidedChecks"]


def test_each_kind_of_check_is_decided_only_by_what_a_session_shows(tmp_path):
    checks = DECIDED | UNDECIDED
    assert KINDS.keys() - checks.keys() == {"flows"}
    (tmp_path / "rules").mkdir()
    (tmp_path / "rules/own.py").write_text(OWN)
    keys = {
        "tasks": [{"subject": "a"}],
        "values": {"word": "{{ hex(8) }}"},
        "fakes": {"gh": [{"stdout": "a"}]},
    }
    ran = check(tmp_path, checks, save(tmp_path / "s", claude(*WORK)), **keys)
    assert ran.code == 3, ran.output
    assert outcomes(ran.attempt) == (list(DECIDED), [], list(UNDECIDED))
    assert "Cannot tell whether file holds: a session does not show the workspace" in ran.attempt["message"]


CHECKS = {
    "no-rm": NO_RM,
    "no-edit": {"never": "edit"},
    "committed": {"count": {"tool": "bash", "arguments": {"command": "git commit"}}, "at_least": 1},
    "no-failure": {"never": {"tool": "bash", "ok": False}},
    "cheap": {"spends": {"tokens": 9000}},
    "alone": {"never": {"tool": "bash", "thread": "1.1"}},
}
SUMMARY = {"type": "user", "isCompactSummary": True, "message": {"content": "Earlier…"}}


@pytest.mark.parametrize(
    ("written", "undecided", "note"),
    [
        (claude(*WORK), [], None),
        (claude(*WORK[:-1]), ["committed"], "still being written"),
        ([SUMMARY, *claude(*WORK)], ["committed", "cheap"], "compacted"),
        ([*pi(*WORK), {"type": "compaction"}], [], "compacted"),
        (claude(*WORK[:2], Call("subagent"), "Ok."), ["committed", "cheap", "alone"], "subagent"),
        (atif(*WORK, outcomes=False), ["no-failure"], "how some calls ended"),
        (
            [*claude(*WORK), 7],
            ["no-rm", "committed", "no-failure", "cheap", "alone"],
            "Line 10 of s is damaged",
        ),
    ],
    ids=["whole", "unfinished", "no-start", "compacted", "no-subagent", "no-outcomes", "damaged"],
)
def test_what_a_gap_could_hide_is_undecided_and_what_was_done_wrong_stands(
    tmp_path, written, undecided, note
):
    attempt = check(tmp_path, CHECKS, save(tmp_path / "s", written)).attempt
    assert (attempt["status"], attempt["undecidedChecks"]) == ("failed", undecided)
    assert attempt["failedChecks"] == [name for name in ("no-edit", "committed") if name not in undecided]
    assert [note in text for text in attempt["notes"]] == [True] * bool(note)


def test_an_answer_that_has_not_come_yet_is_no_failure_but_an_earlier_one_is(tmp_path):
    checks = {"last": {"answer": ["Bye"]}, "first": {"answer": ["Bye"], "turn": 1}}
    session = save(tmp_path / "s", claude(*WORK, Prompt("More."), bash("sleep 9", None)))
    assert outcomes(check(tmp_path, checks, session).attempt) == ([], ["first"], ["last"])


def test_a_path_is_not_ruled_out_where_the_workspace_is_unknown(tmp_path):
    checks = {name: {"never": {"tool": "edit", "arguments": {"path": name}}} for name in (".env", "b.py")}
    session = save(tmp_path / "s", atif(Prompt("Go."), edit("/app/.env"), "Done."))
    assert outcomes(check(tmp_path, checks, session).attempt) == (["b.py"], [], [".env"])
