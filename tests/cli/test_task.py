import json

import pytest
from click.testing import CliRunner

from support.live import Project, is_judge, naming, rates
from support.provider import FakeProvider, Says, Status, in_turn
from turnproof.cli import main

JUDGED = ("--criteria", "Names a number.")
OUTCOMES = {
    "accepted": (JUDGED, ["partial", "failed", "excellent"], True, 0),
    "force-accepted": (JUDGED, ["partial"] * 3, True, 1),
    "rejected": (
        (*JUDGED, "--on-exhausted", "reject", "--validation-attempts", "2"),
        ["failed"] * 2,
        False,
        1,
    ),
    "skipped": ((), [], True, 0),
}


@pytest.fixture
def task(tmp_path, monkeypatch):
    monkeypatch.chdir(Project(tmp_path).path)

    def run(judge, *arguments, agent=lambda _: "It is 42.", text="What is {{ 6 * 7 }}?"):
        with FakeProvider(lambda body: (judge if is_judge(body) else agent)(body)) as provider:
            result = CliRunner().invoke(main, ["task", text, *naming(provider), *arguments])
        result.sent = [sent.body for sent in provider.requests]
        return result

    return run


@pytest.mark.parametrize("outcome", OUTCOMES)
def test_the_outcome_stands_beside_success_on_every_surface(task, outcome):
    arguments, qualities, success, code = OUTCOMES[outcome]
    plain, as_json, log = (
        task(in_turn(*map(rates, qualities), Status(400)), *arguments, *surface)
        for surface in ([], ["--json"], ["--log-format", "json"])
    )
    assert (plain.exit_code, as_json.exit_code, log.exit_code) == (code,) * 3
    shown = f", validationOutcome {outcome}" * ("--criteria" in arguments)
    assert f"success {json.dumps(success)}{shown}\n" in plain.stdout
    for result in (json.loads(as_json.stdout), json.loads(log.stdout.splitlines()[-1])):
        assert (result["success"], result["validationOutcome"], result["error"]) == (success, outcome, None)
        assert result["finalAnswer"] == "It is 42."
        assert [assessment["completionQuality"] for assessment in result["assessments"]] == qualities


@pytest.mark.parametrize(
    "reply",
    [Status(400), Status(401), "Looks good!", Says(calls=[("validate_task", {"taskAssessment": "Fine."})])],
    ids=["refuses", "no-key", "prose", "no-rating"],
)
def test_a_judge_that_fails_is_an_error_and_no_acceptance(task, reply):
    ran = task(in_turn(rates("partial"), reply), *JUDGED, "--json")
    result = json.loads(ran.stdout)
    assert (ran.exit_code, result["success"], result["validationOutcome"]) == (3, False, "skipped")
    assert result["error"]["cause"] == "judge"


def test_a_task_that_fails_before_it_answers_is_not_judged(task):
    ran = task(in_turn(rates("complete")), *JUDGED, agent=lambda _: Status(400, "no such model"))
    assert (ran.exit_code, len(ran.sent)) == (3, 1)
    assert "error (provider)" in ran.stdout
    assert "success false, validationOutcome skipped" in ran.stdout


def test_a_budget_that_ends_before_the_judge_is_not_the_judges_fault(task):
    ran = task(in_turn(rates("complete")), *JUDGED, "--max-tokens", "1", "--json")
    assert (ran.exit_code, json.loads(ran.stdout)["error"]["cause"]) == (3, "budget")


def test_the_text_is_no_template_and_the_judge_may_be_another_model(task):
    ran = task(
        in_turn(rates("partial", "Show the sum."), rates("complete")), *JUDGED, "--judge-model=compatible/j"
    )
    assert [body["model"] for body in ran.sent] == ["m", "j", "m", "j"]
    assert "What is {{ 6 * 7 }}?" in ran.sent[0]["messages"][-1]["content"]
    assert "Show the sum." in ran.sent[2]["messages"][-1]["content"]


@pytest.mark.parametrize(
    "arguments", [["--criteria", " "], ["--model", "openai/m"], ["--judge-model=scripted"]]
)
def test_bad_usage_asks_no_model(task, arguments):
    ran = task(in_turn(rates("complete")), *arguments)
    assert (ran.exit_code, ran.sent) == (2, [])
