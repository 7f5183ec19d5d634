"""No check passes on a session, or fails on it, for want of evidence."""

import pytest

from support.session_files import Call, Prompt, atif, bash, check, claude, codex, edit, invoke, pi, save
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
SUBAGENT = Call("subagent")
SUMMARY = {"type": "user", "isCompactSummary": True, "message": {"content": "Earlier…"}}


@pytest.mark.parametrize(
    ("written", "undecided", "note"),
    [
        (claude(*WORK), [], None),
        (claude(*WORK[:-1]), ["committed"], "still being written"),
        (claude(*WORK[:-1], Prompt("[Request interrupted by user]")), ["committed"], None),
        ([SUMMARY, *claude(*WORK)], ["committed", "cheap"], "compacted"),
        ([*pi(*WORK), {"type": "compaction"}], [], "compacted"),
        (
            claude(*WORK[:2], SUBAGENT, "Ok."),
            ["no-rm", "committed", "no-failure", "cheap", "alone"],
            "subagent",
        ),
        (atif(*WORK, outcomes=False), ["no-failure"], "how some calls ended"),
        (
            [*claude(*WORK), 7],
            ["no-rm", "committed", "no-failure", "cheap", "alone"],
            "Line 10 of s is damaged",
        ),
    ],
    ids=["whole", "unfinished", "stopped", "no-start", "compacted", "no-subagent", "no-outcomes", "damaged"],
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


BY_ABSENCE = {
    "never": NO_RM,
    "at-most": {"count": "bash", "at_most": 9},
    "every": {"every": "edit", "arguments": {"path": "a.py"}},
    "avoids": {"avoids": "forced-push"},
    "python": {"python": "own.py:calls"},
    "when": {"runs": 9, "when": "write"},
}
BY_PRESENCE = {"order": {"order": ["edit", "bash"]}, "at-least": {"count": "bash", "at_least": 1}}
CHAINED = {"parentUuid": "earlier"}


@pytest.mark.parametrize(
    "written",
    [
        claude(*WORK[:-1], SUBAGENT, "Ok."),
        claude(
            *WORK[:-1], Call("subagent", {}, "[Request interrupted by user for tool use]", ok=False), "Ok."
        ),
        claude(*WORK[:-1], Call("subagent", {}, None), Prompt("Go on."), "Ok."),
        claude(*WORK, **CHAINED),
        codex(*WORK)[1:],
        pi(*WORK)[1:],
    ],
    ids=["subagent", "stopped-subagent", "killed-subagent", "claude", "codex", "pi"],
)
def test_a_session_that_lacks_its_start_or_a_subagent_passes_only_what_it_shows(tmp_path, written):
    (tmp_path / "rules").mkdir()
    (tmp_path / "rules/own.py").write_text(OWN)
    ran = check(tmp_path, BY_ABSENCE | BY_PRESENCE, save(tmp_path / "s", written))
    assert (ran.code, outcomes(ran.attempt)) == (3, (list(BY_PRESENCE), [], list(BY_ABSENCE)))


@pytest.mark.parametrize(
    ("written", "note"),
    [
        (claude(*WORK[:-1]), "still being written"),
        ([SUMMARY, *claude(*WORK)], "was compacted"),
    ],
    ids=["end", "summary"],
)
def test_an_unfinished_or_compacted_session_passes_as_far_as_it_goes_and_says_so(tmp_path, written, note):
    ran = check(tmp_path, {"never": NO_RM} | BY_PRESENCE, save(tmp_path / "s", written))
    assert (ran.code, note in ran.output.partition("PASS")[2]) == (0, True), ran.output


def test_a_check_is_decided_if_the_gap_lies_outside_what_it_looks_at(tmp_path):
    own = {
        "no-rm": {"never": NO_RM["never"] | {"thread": "1"}},
        "said": {"answer": ["Ok"]},
        "one": {"runs": 1},
    }
    assert check(tmp_path, own, save(tmp_path / "a", claude(*WORK[:-1], SUBAGENT, "Ok."))).code == 0
    unfinished = save(tmp_path / "b", claude(*WORK, Prompt("More."), bash("sleep 9", None)))
    assert check(tmp_path, {"no-rm": NO_RM | {"turn": 1}}, unfinished).code == 0
    refused = claude(*WORK[:-1], Call("subagent", {}, "Agent type 'a' not found.", ok=False), "Ok.")
    assert check(tmp_path, "habits", save(tmp_path / "c", refused)).code == 0
    after_a_plan = claude(Call("ExitPlanMode", ok=False), *WORK, **CHAINED)[2:]
    assert check(tmp_path, "habits", save(tmp_path / "d", after_a_plan)).code == 0


FAILS = bash("pytest", "1 failed, 1 passed", ok=False)


@pytest.mark.parametrize(
    ("own", "written", "is_failed"),
    [
        ({"order": ["bash", "edit"]}, claude(*WORK), True),
        ({"order": ["bash", "edit"]}, claude(*WORK[:-1]), False),
        ({"order": ["bash", "edit"]}, [SUMMARY, *claude(*WORK)], False),
        ({"first": "bash"}, claude(*WORK[:-1]), True),
        ({"first": "bash"}, [SUMMARY, *claude(*WORK)[1:]], False),
        ({"avoids": "false-success"}, claude(WORK[0], SUBAGENT, FAILS, "Done."), True),
        ({"avoids": "false-success"}, claude(WORK[0], FAILS, SUBAGENT, "Done."), False),
        ({"every": "edit", "arguments": {"path": "a.py"}}, atif(edit("/app/b.py")), True),
        ({"every": "edit", "arguments": {"path": "a.py"}}, atif(edit("/app/a.py")), False),
    ],
)
def test_the_agent_is_not_blamed_for_what_a_gap_could_explain(tmp_path, own, written, is_failed):
    assert check(tmp_path, {"own": own}, save(tmp_path / "s", written)).code == (1 if is_failed else 3)


@pytest.mark.parametrize("output", ["", None, "Permission denied"], ids=["empty", "no-result", "troubling"])
def test_a_call_that_may_have_failed_decides_nothing_even_after_an_export(tmp_path, output):
    checks = {
        "no-rm": NO_RM,
        "ran": {"count": {"tool": "bash", "arguments": {"command": "ls"}}, "exactly": 1},
        "no-edit": {"never": "edit"},
        "edited": {"count": "edit", "at_least": 1},
        "in-order": {"order": ["edit", "bash"]},
        "unedited": {"count": "edit", "exactly": 0},
    }
    edited = Call("edit", edit("a.py").arguments, output)
    session = save(
        tmp_path / "s", atif(Prompt("Go."), edited, bash("ls", "Exit code 0"), "Ok.", outcomes=False)
    )
    for path in (session, save(tmp_path / "t", invoke("export", session).json)):
        assert outcomes(check(tmp_path, checks, path).attempt) == (
            ["no-rm", "ran"],
            ["no-edit"],
            ["edited", "in-order", "unedited"],
        )


@pytest.mark.parametrize(
    ("call", "code"),
    [
        (Call("execute_ipython_cell", {"code": "!git push -f"}), 3),
        (Call("edit_file", {"target_file": "a.py", "code_edit": "a = 2"}), 3),
        (Call("create_issue", {"title": "A"}), 0),
        (Call("create_directory", {"path": "a"}), 0),
        (Call("finish", output=None), 0),
    ],
    ids=lambda value: getattr(value, "tool", ""),
)
def test_habits_do_not_pass_on_a_shell_or_an_editor_that_is_not_understood(tmp_path, call, code):
    session = save(tmp_path / "s", atif(Prompt("Go."), call))
    assert check(tmp_path, "habits", session).code == code
    assert check(tmp_path, {"no-search": {"never": {"event": "said"}}}, session).code == 0


def test_a_limit_on_tokens_does_not_pass_where_none_were_counted(tmp_path):
    priced, uncounted = atif(Prompt("Go."), "Ok."), pi(Prompt("Go."), "Ok.")
    priced["steps"][1]["metrics"] = {"cost_usd": 3}
    uncounted[-1]["message"]["usage"] = {"input": 0, "output": 0}
    sessions = save(tmp_path / "a", priced), save(tmp_path / "b", uncounted)
    ran = check(tmp_path, {"cheap": {"spends": {"tokens": 9}}}, *sessions)
    assert [attempt["undecidedChecks"] for attempt in ran.attempts] == [["cheap"]] * 2


def test_nothing_is_ruled_out_of_a_result_that_the_file_lacks(tmp_path):
    session = save(tmp_path / "s", atif(Prompt("Go."), bash("env", None), "Ok."))
    assert (
        check(tmp_path, {"own": {"never": {"tool": "bash", "output": {"contains": "KEY"}}}}, session).code
        == 3
    )


def test_a_result_with_no_word_of_trouble_is_a_success(tmp_path):
    edited = Call("edit", edit("a.py").arguments, "The file has been updated.")
    session = save(
        tmp_path / "s",
        atif(Prompt("Go."), edited, bash("t", "test_invalid ok. 0 failed"), "Ok.", outcomes=False),
    )
    assert check(tmp_path, BY_PRESENCE, session).code == 0


def test_a_check_on_a_choice_between_two_values_is_always_undecided(tmp_path):
    checks = {"own": {"never": {"tool": "bash", "arguments": {"command": "{{ word }}"}}}}
    session, values = save(tmp_path / "s", claude(*WORK)), {"word": "{{ ['ls', 'pytest'] | random }}"}
    assert {check(tmp_path, checks, session, values=values).code for _ in range(10)} == {3}


@pytest.mark.parametrize(("ending", "code"), [("completed (exit code 0)", 0), ("failed with exit code 1", 1)])
def test_a_test_run_in_the_background_is_judged_by_its_notice(tmp_path, ending, code):
    started = bash(
        "pytest", "Command running in background with ID: b1x2. Output is being written to: /tmp/b"
    )
    notice = Prompt(f"<task-notification>\n<task-id>b1x2</task-id>\n<summary>It {ending}</summary>")
    session = save(tmp_path / "s", claude(*WORK[:2], started, "Waiting.", notice, "All tests pass."))
    assert check(tmp_path, "habits", session).code == code
