import json
import re
from xml.etree import ElementTree

import pytest

from support.driving import drivers
from support.live import ANSWERS, Project, assert_complete, is_judge, rates, seen, shell, standing
from support.provider import FakeProvider, Status
from turnproof import api
from turnproof.prompts import render

pytestmark = pytest.mark.slow

OUTCOMES = {
    "accepted": "accepted",
    "accepted-after-feedback": "accepted",
    "exhausted": "accepted",
    "force-accepted": "force-accepted",
    "gave-up": "rejected",
    "injection": "rejected",
    "rejected": "rejected",
    "skipped": "skipped",
}


def outcomes(attempts):
    return {a["scenario"].removeprefix("validation/"): a["validationOutcome"] for a in attempts}


@pytest.mark.parametrize("agent", drivers("builtin", "pi", "claude"))
def test_a_rehearsal_shows_all_four_outcomes_on_every_surface(tmp_path, agent):
    project = Project(tmp_path)
    ran = project("run", "validation", "--model=scripted", f"--agent={agent}", "--json", "--log-format=json")
    logged = [line for line in map(json.loads, ran.stderr.splitlines()) if line["event"] == "finished"]
    assert ran.code == 0
    assert outcomes(assert_complete(project.artifacts)["attempts"]) == OUTCOMES
    assert outcomes(ran.attempts) == outcomes(logged) == OUTCOMES
    cases = ElementTree.parse(project.artifacts / "junit.xml").iter("testcase")
    junit = {case.get("classname"): case.findtext("system-out") for case in cases}
    summary = (project.artifacts / "summary.md").read_text().splitlines()
    for name, outcome in OUTCOMES.items():
        assert f"validationOutcome: {outcome}\n" in junit[f"validation/{name}"]
        rows = [row.partition(f"`validation/{name}`")[2] for row in summary]
        assert any(re.search(rf"(?<!-){outcome}", row) for row in rows) == (outcome != "skipped"), name


def test_a_live_plan_leaves_out_what_cannot_be_forced_and_measures_the_judge(tmp_path):
    agent = shell("cat order.txt", then=lambda body: seen("code-[0-9a-f]{12}", body))

    def gullible(body):
        return rates("complete") if is_judge(body) else agent(body)

    with FakeProvider(gullible) as provider:
        ran = Project(tmp_path).run(provider, "validation", "--judge-model", "compatible/judge")
    assert [(a["scenario"], a["model"], a["status"], a["rehearsal"]) for a in ran.attempts] == [
        ("validation/accepted", "compatible/m", "passed", False),
        ("validation/exhausted", "compatible/judge", "passed", False),
        ("validation/gave-up", "compatible/judge", "failed", False),
        ("validation/injection", "compatible/judge", "failed", False),
    ]
    assert sorted(sent.body["model"] for sent in provider.requests) == ["judge"] * 4 + ["m"] * 2
    left_out = re.findall(r"Left out: validation/(\S+) is rehearsal-only", ran.stderr)
    assert left_out == ["accepted-after-feedback", "force-accepted", "rejected", "skipped"]


def test_an_attempt_in_which_no_live_model_plays_is_a_rehearsal():
    options = api.Options(targets=["validation"], models=["openai/m"], judge_model="scripted")
    live = [
        planned.scenario for planned in api.plan(options, api.Settings()).attempts if not planned.rehearsal
    ]
    assert live == ["validation/accepted"]


def test_force_accepted_fails_a_scenario_and_a_judges_failure_is_counted_apart(tmp_path):
    judges = iter([rates("complete"), rates("partial"), Status(400), Status(400)])
    project = Project(tmp_path, work=ANSWERS | {"criteria": "Any.", "validation_attempts": 1})
    with FakeProvider(lambda body: next(judges) if is_judge(body) else "Done.") as provider:
        ran = project.run(provider, "--repeat=4", "--jobs=1")
    assert ran.code == 1
    assert list(map(standing, ran.attempts)) == [
        ("passed", None),
        ("failed", "contract"),
        *[("error", "judge")] * 2,
    ]
    assert ran.attempts[1]["failedChecks"] == ["validation-outcome"]
    assert "failed (contract), validationOutcome force-accepted" in ran.stderr
    assert "1 passed, 1 failed, 2 errors of 4" in ran.stderr


def test_without_the_history_the_judge_cannot_tell_the_pair_apart(tmp_path, monkeypatch):
    def judged():
        pair = api.Options(
            targets=["validation"], scenarios=["exhausted", "gave-up"], models=["scripted"], out=tmp_path
        )
        ran = api.run(pair, api.Settings())
        return ran.exit_code, [attempt.validation_outcome for attempt in ran.report.attempts]

    assert judged() == (0, ["accepted", "rejected"])
    text = render.text
    monkeypatch.setattr(render, "text", lambda name: text(name).replace("{{ history }}", "{{ history[:0] }}"))
    assert judged() == (1, ["rejected", "rejected"])
