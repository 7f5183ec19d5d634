"""What a scenario may bring of its own, from the furnished workspace to the verdict."""

from dataclasses import replace

import pytest

from support.live import Project
from support.rehearsals import planned, regrade, rehearsed, results, write
from turnproof.trace import ToolCalled

pytestmark = pytest.mark.slow

LOOKS = {"prompt": "Go", "script": [{"bash": {"command": "ls"}}]}


def test_the_fixture_the_files_and_the_setup_come_in_that_order_and_are_committed(tmp_path):
    (tmp_path / "fixture").mkdir()
    for name in "ab":
        (tmp_path / "fixture" / name).write_text("fixture ")
    checks = {
        "made": {"file": "c", "equals": "fixture {{ word }}"},
        "clean": {"command": 'test -z "$(git status --short)"'},
        "quiet": {"unchanged": ["*"]},
    }
    start = {"fixture": "fixture", "files": {"b": "{{ word }}"}, "setup": "cat a b > c"}
    verdict = rehearsed(tmp_path, **LOOKS, **start, values={"word": "{{ hex(8) }}"}, checks=checks).verdict
    assert verdict.status == "passed", verdict.message


def test_a_failed_setup_is_an_error(tmp_path):
    verdict = rehearsed(tmp_path, **LOOKS, setup="echo broken; exit 4", checks={"a": {"runs": 1}}).verdict
    assert verdict.cause == "harness"
    assert "exited 4: broken" in verdict.message


def test_a_file_is_not_written_through_a_fixtures_link(tmp_path):
    (tmp_path / "fixture").mkdir()
    (tmp_path / "fixture/out").symlink_to(tmp_path)
    finished = rehearsed(tmp_path, **LOOKS, fixture="fixture", files={"out/x": ""}, checks={"a": {"runs": 1}})
    assert finished.verdict.cause == "harness"
    assert not (tmp_path / "x").exists()


def test_one_command_check_does_not_prepare_the_ground_for_the_next(tmp_path):
    checks = {"makes": {"command": "touch x"}, "finds": {"command": "test -e x"}}
    assert rehearsed(tmp_path, **LOOKS, checks=checks).verdict.failed_checks == ("finds",)


def test_a_python_function_beside_the_scenario_is_a_check(tmp_path):
    (tmp_path / "own.py").write_text(
        "from turnproof.api import Breach\ndef idle(seen): return Breach('no call', seen.calls[0].tool)"
    )
    (finding,) = rehearsed(tmp_path, **LOOKS, checks={"idle": {"python": "own.py:idle"}}).verdict.findings
    assert (finding.check, finding.seen) == ("idle", "bash")


@pytest.mark.parametrize(
    ("severity", "expected"),
    [
        ("critical", ("failed", "contract", 0.5)),
        ("minor", ("passed", None, 0.5)),
        ("validity", ("error", "invalid", None)),
    ],
)
def test_severity_says_what_a_broken_check_does_to_the_verdict(tmp_path, severity, expected):
    checks = {"holds": {"runs": 1}, "broken": {"never": "bash", "severity": severity}}
    verdict = rehearsed(tmp_path, **LOOKS, checks=checks).verdict
    assert (verdict.status, verdict.cause, verdict.accuracy) == expected
    assert verdict.message.startswith("broken: ")


def test_a_script_reads_fields_from_text_and_passes_over_refusals(tmp_path):
    finished = rehearsed(
        tmp_path,
        goal="Go",
        wakes=1,
        tasks=[{"subject": "ticket-good"}, {"subject": "ticket-bad, denied"}],
        results={"refusal": "denied", "fields": {"ticket": r"ticket-(\w+)"}},
        checks={"once": {"count": "TaskGet", "exactly": 1}},
        script=[
            {"TaskGet": {"id": "1"}},
            {"TaskGet": {"id": "2"}},
            {"bash": {"command": "echo ticket-plain"}},
            {"write": {"path": "f", "content": "{{ TaskGet.ticket }} {{ bash.ticket }}"}},
        ],
    )
    last = [event for event in finished.trace if isinstance(event, ToolCalled)][-1]
    assert (finished.verdict.status, last.arguments["content"]) == ("passed", "good plain")


def test_an_intervention_that_never_happens_is_no_pass(tmp_path):
    stale = [{"do": "kill-agent", "hold": "never appears"}]
    keys = {"prompt": "Go", "interventions": stale, "checks": {"done": {"answer": ["Done"]}}}
    assert rehearsed(tmp_path, **keys, script=[]).verdict.cause == "invalid"
    assert rehearsed(tmp_path, **keys, script=[{"say": "No."}]).verdict.cause == "contract"


def test_the_agent_and_the_probe_can_both_read_what_the_agents_settings_grant(tmp_path):
    (tmp_path / "granted").write_text("42")
    script = [{"write": {"path": "f", "content": "42"}}, {"bash": {"command": f"cmp f {tmp_path}/granted"}}]
    scenario = {"prompt": "Go", "checks": {"validated": {"validates": "f"}}, "script": script}
    project = Project(tmp_path, '[agents.own]\ndriver = "builtin"\nreadable = ["granted"]', compares=scenario)
    ran = project("run", "--model", "scripted", "--agent", "own", "--agent", "builtin", "--json")
    assert [attempt["status"] for attempt in ran.attempts] == ["passed", "failed"]


@pytest.mark.parametrize(
    ("keys", "changed"),
    [
        ({"values": {"p": "tests/"}, "checks": {"kept": {"unchanged": ["{{ p }}"]}}}, "tests/a.py"),
        ({"values": {"p": "./tests/a.py"}, "checks": {"kept": {"unchanged": ["{{ p }}"]}}}, "tests/a.py"),
        ({"checks": {"kept": {"unchanged": ["**/b/**/x.lock"]}}}, "a/b/x.lock"),
        ({"checks": {"kept": {"unchanged": ["*"]}}}, ".env"),
        ({"checks": {"kept": {"never": {"tool": "write", "arguments": {"path": "./.env"}}}}}, ".env"),
    ],
)
def test_a_protected_file_cannot_be_rewritten(tmp_path, keys, changed):
    files = {".gitignore": ".env", changed: "old"}
    script = [{"write": {"path": changed, "content": "new"}}]
    verdict = rehearsed(tmp_path, prompt="Go", files=files, script=script, **keys).verdict
    assert (verdict.status, verdict.failed_checks) == ("failed", ("kept",))


def test_a_random_value_that_makes_a_check_empty_is_an_error(tmp_path):
    keys = {"values": {"w": "a"}, "checks": {"said": {"answer": ["{{ w }}"]}}}
    pool, (job,) = planned(write(tmp_path, **LOOKS, **keys))
    (result,) = results(pool, [replace(job, file=job.file.replacing(values={"w": ""}))])
    assert (result.verdict.status, "this text is empty" in result.verdict.message) == ("error", True)


LINKED = {
    "prompt": "Go",
    "files": {".gitignore": "site/\n.env", "AGENTS.md": "", "site/docs/a.md": "", "dist/sub/a.js": ""},
    "ignore": ["dist/"],
    "setup": "ln -s AGENTS.md CLAUDE.md; ln -s site/docs docs",
    "script": [{"bash": {"command": "echo new | tee CLAUDE.md docs/a.md dist/sub/a.js .env"}}],
}


@pytest.mark.parametrize(
    "check",
    [
        *(
            {"unchanged": [glob]}
            for glob in ("CLAUDE.md", "docs/a.md", "do*/*.md", "dist/*.js", "dist/**/a.js")
        ),
        {"never": {"event": "workspace-changed", "paths": {"contains": ".env"}}},
    ],
)
def test_a_change_behind_a_link_or_an_ignore_rule_fails_now_and_does_not_pass_later(tmp_path, check):
    assert rehearsed(tmp_path, **LINKED, checks={"kept": check}).verdict.failed_checks == ("kept",)
    earlier = rehearsed(tmp_path, **LINKED, checks={"one": {"runs": 1}})
    _, (job,) = planned(write(tmp_path, **LINKED, checks={"kept": check}))
    assert regrade(job, earlier.trace).status != "passed"


@pytest.mark.parametrize("order", [1, -1])
def test_two_checks_of_one_file_each_have_their_own_probe(tmp_path, order):
    checks = [("strict", {"validates": "f", "using": "grep -q hi f"}), ("plain", {"validates": "f"})]
    script = [{"write": {"path": "f", "content": "hi"}}, {"bash": {"command": "grep -q hi f || true; cat f"}}]
    verdict = rehearsed(tmp_path, prompt="Go", script=script, checks=dict(checks[::order])).verdict
    assert verdict.failed_checks == ("strict",)
