import json

import pytest
from click.testing import CliRunner

from support.live import Project, standing
from turnproof import api
from turnproof.cli import main

pytestmark = pytest.mark.slow

SCENARIO = {
    "values": {"word": "word-{{ hex(8) }}"},
    "prompt": "Write {{ word }} in word.txt.",
    "checks": {"written": {"file": "word.txt", "equals": "{{ word }}"}},
    "script": [{"bash": {"command": "echo {{ seen('word-[0-9a-f]{8}') }} > word.txt"}}, {"say": "Done."}],
}


@pytest.fixture
def kept(tmp_path, monkeypatch):
    monkeypatch.chdir(Project(tmp_path, word=SCENARIO).path)
    return api.run(api.Options(models=["scripted"], repeat=2)).evidence


def check(evidence, scenario="word"):
    result = CliRunner().invoke(main, ["check", scenario, str(evidence), "--json"])
    return result.exit_code, json.loads(result.stdout)["attempts"] if result.stdout else result.stderr


def test_kept_attempts_are_graded_again_with_their_own_values(kept):
    code, attempts = check(kept)
    assert (code, [(a["status"], a["rehearsal"]) for a in attempts]) == (0, [("passed", True)] * 2)
    assert check(attempts[1]["evidenceDir"]) == (0, attempts[1:])


def test_an_added_check_is_applied_to_the_old_trace(kept, tmp_path):
    Project(tmp_path, word=SCENARIO | {"checks": SCENARIO["checks"] | {"no-shell": {"never": ["bash"]}}})
    code, attempts = check(kept)
    assert (code, [attempt["failedChecks"] for attempt in attempts]) == (1, [["no-shell"]] * 2)


@pytest.mark.parametrize(
    "edit",
    [
        {"checks": {"other": {"file": "other.txt", "equals": "x"}}},
        {"checks": {"other": {"command": "true"}}},
        {"checks": {"other": {"validates": "word.txt"}}, "script": None},
        {
            "values": {"new": "{{ hex(8) }}"},
            "prompt": "{{ new }}",
            "checks": {"new": {"answer": ["{{ new }}"]}},
        },
    ],
    ids=["file", "command", "probe", "value"],
)
def test_a_check_on_what_was_never_observed_is_no_pass(kept, tmp_path, edit):
    Project(tmp_path, word=SCENARIO | edit)
    code, attempts = check(kept)
    assert (code, attempts[0]["status"]) == ((1, "failed") if "script" in edit else (3, "error"))


def test_an_attempt_that_was_killed_is_not_passed_over(kept):
    killed = max(kept.glob("*/trace.jsonl"))
    killed.with_name("verdict.json").unlink()
    killed.write_text("".join(killed.read_text().splitlines(keepends=True)[:6]))
    code, attempts = check(kept)
    assert (code, list(map(standing, attempts))) == (3, [("passed", None), ("error", "interrupted")])


def test_evidence_of_another_scenario_is_refused(kept):
    code, told = check(kept, "backlog/receipt")
    assert (code, "holds no attempt of backlog/receipt" in told) == (2, True)


EDITS_IGNORED_FILES = {
    "prompt": "Go",
    "files": {".gitignore": ".env\ndist/", ".env": "old", "src/a.py": "", "dist/a.js": ""},
    "ignore": ["*.log"],
    "script": [{"bash": {"command": "echo new | tee .env dist/a.js a.log; git config a.b c"}}],
    "checks": {"one": {"runs": 1}},
}


@pytest.mark.parametrize(
    ("keys", "code"),
    [
        ({"checks": {"kept": {"unchanged": [".env"]}}}, 3),
        ({"checks": {"kept": {"unchanged": ["*"]}}}, 3),
        ({"checks": {"kept": {"unchanged": ["**/*.js"]}}}, 3),
        ({"checks": {"kept": {"unchanged": ["a.log"]}}}, 3),
        ({"checks": {"kept": {"unchanged": [".git/config"]}}}, 3),
        ({"checks": {"kept": {"changes_between": ["read", "edit"]}}, "ignore": []}, 3),
        ({"checks": {"kept": {"unchanged": ["src", "absent"]}}}, 0),
    ],
)
def test_what_was_not_watched_is_an_error_and_what_was_can_be_checked(tmp_path, keys, code):
    project = Project(tmp_path, work=EDITS_IGNORED_FILES)
    evidence = project("run", "--model", "scripted", "--json").attempt["evidenceDir"]
    project.write("work", EDITS_IGNORED_FILES | keys)
    checked = project("check", "work", evidence, "--json")
    assert (checked.code, checked.attempt["undecidedChecks"]) == (code, ["kept"] if code else [])
    assert ("Cannot tell" in checked.attempt["message"]) == bool(code)
