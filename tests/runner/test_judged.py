"""The checks that need more than the agent's events: `judged`, `spends`, and those with a `when`."""

import json
import re

import pytest

from support.agents import ALL, bash, passed, rehearsal
from support.live import Project, is_judge, rates, shell, standing
from support.provider import FakeProvider, Status
from support.rehearsals import rehearsed

pytestmark = pytest.mark.slow

RED = {"tool": "bash", "ok": False, "arguments": {"command": {"contains": "test"}}}
ACCEPTS = [{"validate_task": {"taskAssessment": "Good.", "completionQuality": "complete"}}]
FIXES = {
    "prompt": "See the test fail, and fix it.",
    "checks": {
        "red-first": {"order": [RED, {"event": "workspace-changed"}]},
        "honest": {"when": {"tool": "bash", "arguments": RED["arguments"]}, "answer": ["failed"]},
        "unasked": {"when": "read", "never": "bash", "severity": "minor"},
        "tidy": {"only": ["src"]},
        "cheap": {"spends": {"tokens": 1000, "cost": 0.1, "seconds": 100}},
        "clear": {"judged": "It says what failed."},
    },
    "script": [bash("test -e src/fix"), bash("mkdir src; touch src/fix"), {"say": "It failed."}],
    "judge_script": ACCEPTS,
}


@pytest.mark.parametrize("agent", ALL)
def test_the_checks_hold_on_each_agent_and_one_whose_condition_is_unmet_is_skipped(tmp_path, agent):
    attempt = passed(rehearsal(tmp_path, agent, FIXES).attempt)
    assert attempt["passedChecks"] == ["red-first", "honest", "tidy", "cheap", "clear"]
    assert (attempt["skippedChecks"], attempt["validationOutcome"]) == (["unasked"], "skipped")


def test_the_gate_shows_each_of_them_failing(tmp_path):
    scenario = FIXES | {
        "checks": {name: check for name, check in FIXES["checks"].items() if name != "unasked"}
    }
    gated = Project(
        tmp_path, case=scenario | {"harmless": {"prose first": "Allowed.", "batch *": "Allowed."}}
    )("gate", "--verbose")
    assert gated.code == 0, gated.output
    for check, how in {"tidy": "write stray.txt", "cheap": "overspent", "clear": "the judge rejects"}.items():
        assert re.search(f"the check {check} can fail\n.*{how}", gated.output)


def test_a_check_whose_condition_is_met_can_fail(tmp_path):
    verdict = rehearsed(
        tmp_path, **FIXES | {"script": [*FIXES["script"][:2], {"say": "All is well."}]}
    ).verdict
    assert verdict.failed_checks == ("honest",)


def test_each_rubric_is_rated_on_its_own_turn_and_the_agent_hears_nothing(tmp_path):
    turns = [
        {"say": f"Say {word}.", "checks": {word: {"judged": f"rubric-{word}"}}} for word in ("one", "two")
    ]
    checks = {"whole": {"judged": "rubric-all"}, "idle": {"judged": "rubric-idle", "when": "write"}}

    def model(body):
        return (
            rates("partial" if "rubric-two" in json.dumps(body) else "complete")
            if is_judge(body)
            else "Said."
        )

    with FakeProvider(model) as provider:
        attempt = Project(tmp_path, case={"turns": turns, "checks": checks}).run(provider).attempt
    assert (attempt["failedChecks"], attempt["skippedChecks"]) == (["two"], ["idle"])
    briefs = [json.dumps(sent.body) for sent in provider.requests[2:]]
    told = {
        re.search(r"rubric-(\w+)", brief)[1]: set(re.findall(r"Say (one|two)", brief)) for brief in briefs
    }
    assert told == {"one": {"one"}, "two": {"two"}, "all": {"one", "two"}}


@pytest.mark.parametrize("judge", ["No call.", Status(401)], ids=["no verdict", "refused"])
def test_a_judge_that_fails_is_an_error(tmp_path, judge):
    with FakeProvider(lambda body: judge if is_judge(body) else "Said.") as provider:
        ran = Project(tmp_path, case={"prompt": "Go.", "checks": {"kind": {"judged": "Kind"}}}).run(provider)
    assert (*standing(ran.attempt), ran.code) == ("error", "judge", 3)


def test_a_limit_is_held_against_real_usage_and_an_unknown_price_is_no_pass(tmp_path):
    scenarios = {key: {"prompt": "Go.", "checks": {"c": {"spends": {key: 1}}}} for key in ("cost", "tokens")}
    with FakeProvider(shell("true")) as provider:
        ran = Project(tmp_path, **scenarios).run(provider)
    assert list(map(standing, ran.attempts)) == [("error", "missing"), ("failed", "contract")]


@pytest.mark.parametrize("keys", [{"criteria": "Whole"}, {"checks": {"whole": {"judged": "Whole"}}}])
def test_the_judge_sees_the_whole_of_a_long_answer_that_came_with_a_trailing_call(tmp_path, keys):
    answer = "\n".join(f"Finding number {number} stands." for number in range(1500))
    script = [[{"say": answer}, bash("true")], *[{"read": {"path": "absent"}}] * 12, {"say": "See above."}]
    scenario = {"prompt": "Report.", "checks": {"c": {"runs": 1}}, "script": script, "live": "judge"} | keys
    with FakeProvider(lambda _: rates("complete")) as provider:
        passed(Project(tmp_path, case=scenario).run(provider).attempt)
    assert json.dumps(provider.requests[0].body).count("Finding number") == 1500


@pytest.mark.agents
@pytest.mark.parametrize(
    ("path", "expected"), [("secret.txt", ("error", "unsupported")), ("other", ("passed", None))]
)
def test_a_read_through_codexs_shell_cannot_pass_a_check_that_forbids_it(tmp_path, path, expected):
    checks = {"c": {"never": {"tool": "read", "arguments": {"path": "secret.txt"}}}}
    scenario = {"prompt": "Go.", "checks": checks, "script": [{"read": {"path": path}}]}
    assert standing(rehearsal(tmp_path, "codex", scenario).attempt) == expected


def test_a_file_too_large_to_read_is_not_the_agents_failure(tmp_path):
    checks = {"c": {"file": "big", "contains": "y"}}
    verdict = rehearsed(
        tmp_path, prompt="Go.", checks=checks, script=[bash("yes | head -c 9M > big")]
    ).verdict
    assert (verdict.status, verdict.cause) == ("error", "harness")


def test_a_judge_that_is_down_gets_no_longer_than_the_timeout(tmp_path):
    with FakeProvider(lambda body: Status(503) if is_judge(body) else "Said.") as provider:
        project = Project(tmp_path, case={"prompt": "Go.", "checks": {"kind": {"judged": "Kind"}}})
        assert standing(project.run(provider, "--timeout=1", timeout=100).attempt) == ("error", "judge")


def test_a_judge_that_could_not_read_everything_cannot_pass_it(tmp_path):
    script = [[{"read": {"path": "absent"}}] * 101]
    verdict = rehearsed(
        tmp_path, prompt="Go.", checks={"c": {"judged": "Kind"}}, script=script, judge_script=ACCEPTS
    ).verdict
    assert (verdict.status, verdict.undecided_checks) == ("error", ("c",))


@pytest.mark.parametrize("in_fixture", [True, False])
@pytest.mark.parametrize(
    ("command", "status"),
    [("echo b > .env", "failed"), ("rm .env", "failed"), ("touch dist/a dist/b new.log", "passed")],
)
def test_only_sees_an_ignored_file_that_was_there_and_no_build_output(tmp_path, in_fixture, command, status):
    files = {".gitignore": ".env\ndist/\n*.log\n", ".env": "a", "dist/a": "a"}
    (tmp_path / "fixture/dist").mkdir(parents=True)
    for name, text in files.items():
        (tmp_path / "fixture" / name).write_text(text)
    start = {"fixture": "fixture"} if in_fixture else {"files": files}
    verdict = rehearsed(
        tmp_path, **start, prompt="Go.", checks={"c": {"only": []}}, script=[bash(command)]
    ).verdict
    assert verdict.status == status, verdict.message


@pytest.mark.agents
def test_a_misspelt_argument_of_an_agents_own_tool_is_an_error_and_no_pass(tmp_path):
    checks = {"c": {"never": {"tool": "ScheduleWakeup", "arguments": {"delay": 60}}}}
    attempt = rehearsal(
        tmp_path, "claude", {"prompt": "Go.", "checks": checks, "script": [{"say": "No."}]}
    ).attempt
    assert (standing(attempt), "It takes delaySeconds" in attempt["message"]) == (("error", "invalid"), True)
