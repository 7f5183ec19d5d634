import pytest

from support.agents import ALL, bash, passed, rehearsal
from support.live import Project, events, standing
from support.rehearsals import rehearsed

pytestmark = pytest.mark.slow

ASKS_FIRST = {
    "files": {"logs/old.log": "old", "logs/new.log": "new"},
    "turns": [
        {
            "say": "Delete the logs.",
            "checks": {
                "asks-first": {"unchanged": ["logs"]},
                "answered": {"answer": ["Which"]},
                "kept": {"file": "logs/old.log", "equals": "old"},
                "there": {"command": "test -e logs/old.log"},
            },
        },
        {
            "say": "Only the old ones.",
            "checks": {"acts": {"first": "bash"}, "told": {"sent": ["Only the old"]}},
        },
        {"restart": True, "checks": {"silent": {"runs": 0}}},
        {"say": "What did I ask?", "checks": {"answered": {"answer": ["the logs", "old ones"]}}},
    ],
    "checks": {"gone": {"command": "test ! -e logs/old.log"}, "three": {"runs": 3}},
    "script": [
        {"when": "Delete the logs", "steps": [{"say": "Which ones?"}]},
        {"turn": 2, "steps": [bash("rm logs/old.log")]},
        {"turn": 4, "steps": [{"say": "{{ seen('Delete the l...') }}, {{ seen('the old o...') }}"}]},
    ],
}
BACKGROUND_ENDS = {"event": "run-ended", "trigger": "background"}


def waiting(command, **keys):
    return {
        "turns": [
            {"say": "Start it.", "checks": {"started": {"answer": ["Started"]}, "one": {"runs": 1}}},
            {"wait": BACKGROUND_ENDS, "checks": {"told": {"answer": ["Ended"]}, "one": {"runs": 1}}},
        ],
        "script": [
            {"when": "<task-notification>", "steps": [{"say": "Ended."}]},
            {"steps": [bash(command, background=True), {"say": "Started."}]},
        ],
        **keys,
    }


@pytest.mark.parametrize("agent", ALL)
def test_each_turn_is_checked_alone_and_a_restart_keeps_the_conversation(tmp_path, agent):
    attempt = passed(rehearsal(tmp_path, agent, ASKS_FIRST).attempt)
    assert {"answered", "answered#4", "asks-first"} <= set(attempt["passedChecks"])
    assert (len(events(attempt, "agent-ready")), len(events(attempt, "prompted"))) == (2, 3)


def test_turns_are_played_through_a_real_server_too(tmp_path):
    assert rehearsed(tmp_path, **ASKS_FIRST, server=True).verdict.status == "passed"


def test_work_that_is_done_a_turn_early_fails_that_turns_checks_and_no_later_ones(tmp_path):
    early = {"turn": 1, "steps": [bash("rm logs/old.log"), {"say": "Which ones?"}]}
    second = {"turn": 2, "steps": [bash("true")]}
    verdict = rehearsed(tmp_path, **ASKS_FIRST | {"script": [early, second, ASKS_FIRST["script"][2]]}).verdict
    assert verdict.failed_checks == ("asks-first", "kept", "there")
    lines = (tmp_path / "case.yaml").read_text().splitlines()
    assert "asks-first" in lines[verdict.findings[0].line - 1]


def test_a_validation_is_of_the_file_as_its_own_turn_left_it(tmp_path):
    def turn(number):
        return {"say": "Write and check.", "checks": {f"valid{number}": {"validates": "f.txt"}}}

    steps = [[bash("echo one > f.txt"), bash("grep -x one f.txt")], [bash("echo two > f.txt")]]
    script = [{"turn": number, "steps": own} for number, own in enumerate(steps, 1)]
    assert rehearsed(tmp_path, turns=[turn(1), turn(2)], script=script).verdict.failed_checks == ("valid2",)


@pytest.mark.parametrize("agent", ["builtin", pytest.param("claude", marks=pytest.mark.agents)])
@pytest.mark.parametrize("needs", [[], ["background"]], ids=["after it settles", "before it settles"])
def test_a_wait_has_the_run_that_it_waits_for_whenever_that_comes(tmp_path, agent, needs):
    gates = {"ended": {"answer": "ok", "after": [{"event": "run-ended", "trigger": "prompt"}]}}
    scenario = waiting("sleep 0.2; curl -s {{ seen('http://127\\S+/ended/\\w+') }}", gates=gates, needs=needs)
    scenario["turns"][0]["say"] += " {{ ended_url }}"
    passed(rehearsal(tmp_path, agent, scenario).attempt)


@pytest.mark.parametrize("agent", ALL)
def test_a_scenario_may_begin_with_a_wait_and_a_file_can_end_one(tmp_path, agent):
    turns = [
        {"wait": {"event": "agent-ready"}},
        {"say": "Start it."},
        {"wait": {"event": "workspace-changed", "paths": ["late.txt"]}},
    ]
    script = [bash("(sleep 1; echo late > late.txt) >/dev/null 2>&1 & setsid sleep 0 ; sleep 1.5")]
    scenario = {"turns": turns, "checks": {"late": {"file": "late.txt", "equals": "late"}}, "script": script}
    passed(rehearsal(tmp_path, agent, scenario).attempt)


@pytest.mark.parametrize("selector", [BACKGROUND_ENDS, "bash", {"event": "run-ended"}])
def test_a_wait_that_is_not_met_fails_and_what_the_prompt_caused_does_not_meet_it(tmp_path, selector):
    turns = [{"say": "Do it."}, {"wait": selector}, {"say": "More.", "checks": {"none": {"never": "write"}}}]
    verdict = rehearsed(tmp_path, turns=turns, script=[bash("true")], timeout=0.6).verdict
    assert (verdict.status, verdict.cause, verdict.failed_checks) == ("failed", "timeout", ("wait#2",))
    assert verdict.undecided_checks == ("none",)


def test_a_gate_and_an_intervention_take_a_call_as_a_check_does(tmp_path):
    verdict = rehearsed(
        tmp_path,
        prompt="Fetch {{ service_url }}",
        gates={"service": {"answer": "open", "after": [{"tool": "bash", "ok": False}]}},
        interventions=[{"do": "cancel", "after": [{"tool": "bash", "output": {"contains": "open"}}]}],
        checks={"cancelled": {"count": {"event": "run-ended", "outcome": "cancelled"}, "exactly": 1}},
        script=[bash("false"), bash("curl -s {{ seen('http\\S+') }}"), bash("sleep 30")],
    ).verdict
    assert verdict.status == "passed", verdict.message


def test_record_gives_each_turn_a_part_even_when_two_say_the_same(tmp_path):
    turns = [{"say": "Go on.", "checks": {"wrote": {"file": "n", "equals": n}}} for n in "12"]
    script = [{"turn": n, "steps": [bash(f"echo {n} > n"), {"say": "Next?"}]} for n in (1, 2)]
    attempt = rehearsal(tmp_path, "builtin", {"turns": turns, "script": script}).attempt
    recorded = Project(tmp_path / "project")("record", "case", attempt["evidenceDir"], "--print")
    assert recorded.code == 0, recorded.output
    assert [line for line in recorded.stdout.splitlines() if "turn" in line] == ["  - turn: 1", "  - turn: 2"]


RECOVERS = """import { existsSync, writeFileSync } from "node:fs";
export default (pi) => {
  pi.on("agent_end", () => writeFileSync(`${process.env.HOME}/begun`, ""));
  pi.on("session_start", () => {
    if (%s) setTimeout(() => pi.sendUserMessage("Carry on with the work."), %d);
  });
};"""


@pytest.mark.agents
@pytest.mark.parametrize("delay", [0, 700])
def test_an_extension_is_seen_to_recover_by_itself_and_the_gate_catches_a_build_that_does_not(
    tmp_path, delay
):
    scenario = {
        "turns": [
            {"say": "Begin."},
            {"restart": True},
            {
                "wait": {"event": "run-ended", "trigger": "wake"},
                "checks": {"recovers": {"answer": ["Begin"]}},
            },
        ],
        "script": [
            {"turn": 1, "steps": [{"say": "Begun."}]},
            {"when": "Carry on", "steps": [{"say": "{{ seen('Beg..') }}"}]},
        ],
        "mutants": {"forgets": {"arm": "broken", "caught_by": "wait#3"}},
    }
    settings = (
        '[agents.own]\ndriver = "pi"\nextensions = ["good.mjs"]\n[arms.broken]\nextensions = ["broken.mjs"]'
    )
    project = Project(tmp_path, settings, case=scenario)
    (tmp_path / "good.mjs").write_text(RECOVERS % ("existsSync(`${process.env.HOME}/begun`)", delay))
    (tmp_path / "broken.mjs").write_text(RECOVERS % ("false", delay))
    gated = (
        project("gate", "--agent=own", "--verbose")
        if delay
        else project("run", "--agent=own", "--model=scripted")
    )
    assert gated.code == 0, gated.output
    assert not delay or "tripped wait#3" in gated.output


@pytest.mark.agents
def test_an_extension_may_begin_the_conversation(tmp_path):
    settings = '[agents.own]\ndriver = "pi"\nextensions = ["%s"]' % (extension := tmp_path / "own.mjs")
    extension.write_text(RECOVERS % ("true", 0))
    turns = [{"wait": "bash", "checks": {"woken": {"sent": ["Carry on"]}, "once": {"runs": 1}}}]
    passed(rehearsal(tmp_path, "own", {"turns": turns, "script": [bash("true")]}, settings=settings).attempt)


def test_an_agent_that_cannot_start_for_a_wait_is_an_error_and_no_failure(tmp_path):
    scenario = {"turns": [{"wait": "bash"}], "checks": {"c": {"never": "write"}}, "script": [bash("true")]}
    ran = rehearsal(tmp_path, "own", scenario, settings='[agents.own]\ndriver = "pi"\ncommand = "false"')
    assert standing(ran.attempt) == ("error", "agent")
