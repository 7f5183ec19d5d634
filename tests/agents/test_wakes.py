"""A pi extension's own wakes: each is a run, which checks can be scoped to and `record` keeps."""

import json

import pytest

from support.driving import bash
from support.live import Project, events, shell
from support.provider import FakeProvider, Says

pytestmark = pytest.mark.agents
WAKES = """export default (pi) => {{
  let count = 0;
  const wake = () => {{ if (count < 2) {send}; }};
  const text = () => `Wake ${{++count}} of the loop.`;
  pi.on("{hook}", wake);
  pi.registerCommand("status", {{ handler: (_, ctx) => ctx.ui.notify("All is well.") }});
}};"""
AS_USER = 'pi.sendUserMessage(text(), { deliverAs: "followUp" })'
AS_CUSTOM = 'pi.sendMessage({ customType: "a", content: text() }, { triggerTurn: true })'


def project_with(tmp_path, hook="agent_end", send=AS_USER, **keys):
    files = {".pi/extensions/wakes.js": WAKES.format(hook=hook, send=send)}
    return Project(tmp_path, 'agent = "pi"', case={"prompt": "Begin.", "files": files, "quiet": 0.5} | keys)


@pytest.mark.parametrize("server", [False, True])
@pytest.mark.parametrize(
    ("hook", "send"), [("agent_end", AS_USER), ("agent_end", AS_CUSTOM), ("agent_settled", AS_CUSTOM)]
)
def test_each_wake_is_a_run_with_its_text(tmp_path, hook, send, server):
    checks = {
        "all": {"runs": 3},
        "first": {"first": "bash", "trigger": "wake"},
        "told": {"sent": ["Wake 2 of"], "trigger": "wake", "run": 2},
        "counted": {"count": "bash", "exactly": 1, "run": 2},
        "idle": {"never": "bash", "trigger": "prompt"},
        "unscoped": {"first": "bash"},
        "absent": {"never": "bash", "run": 4},
    }
    script = [{"when": "Wake", "steps": [bash("ls")]}, {"steps": [{"say": "Later."}]}]
    project = project_with(tmp_path, hook, send, checks=checks, script=script, server=server)
    attempt = project("run", "--json", "--model=scripted").attempt
    assert attempt["failedChecks"] == ["unscoped", "absent"], attempt
    texts = [event["text"] for event in events(attempt, "prompted")]
    assert texts == ["Begin.", "Wake 1 of the loop.", "Wake 2 of the loop."]


def test_a_wake_that_matches_no_part_says_so(tmp_path):
    project = project_with(tmp_path, checks={"once": {"count": "bash", "exactly": 1}}, script=[bash("ls")])
    attempt = project("run", "--json", "--model=scripted").attempt
    assert (attempt["status"], "No part of the script" in attempt["notes"][0]) == ("passed", True)


def test_a_slash_command_that_needs_no_model_is_a_good_run(tmp_path):
    project = project_with(tmp_path, prompt="/status", checks={"a": {"answer": ["well"]}}, script=[])
    assert project("run", "--json", "--model=scripted").attempt["status"] == "passed"


def test_record_gives_the_wakes_a_part_of_their_own(tmp_path):
    def model(body):
        woken = "Wake" in json.dumps(body["messages"][-1])
        return Says(calls=[("bash", {"command": "ls"})]) if woken else "Later."

    project = project_with(tmp_path, checks={"a": {"count": "bash", "exactly": 2, "trigger": "wake"}})
    path = tmp_path / "scenarios/case.yaml"
    path.write_text(
        "".join(f"{key}: {json.dumps(value)}\n" for key, value in json.loads(path.read_text()).items())
    )
    with FakeProvider(model) as provider:
        evidence = project.run(provider).attempt["evidenceDir"]
    recorded = project("record", "scenarios/case.yaml", evidence)
    assert recorded.code == 0, recorded.output
    assert "when:" in (tmp_path / "scenarios/case.yaml").read_text()


REMINDS = """export default (pi) => pi.registerCommand("remind", {{
  handler: async () => {{ {wake}(() => pi.sendUserMessage("Reminder: go."), 200); }},
}});"""


@pytest.mark.parametrize("wake", ["setTimeout", "queueMicrotask"])
def test_a_wake_that_follows_a_slash_command_is_recorded_and_replayed(tmp_path, wake):
    project = Project(tmp_path, 'agent = "pi"')
    scenario = {
        "files": {".pi/extensions/remind.js": REMINDS.format(wake=wake)},
        "turns": [{"say": "/remind"}, {"wait": {"event": "run-ended", "trigger": "wake"}}],
        "checks": {"a": {"count": "bash", "exactly": 1, "trigger": "wake"}},
    }
    project.write("case", scenario)
    with FakeProvider(shell("ls")) as provider:
        evidence = project.run(provider).attempt["evidenceDir"]
    recorded = project("record", "scenarios/case.yaml", evidence, "--print")
    assert recorded.code == 0, recorded.output
    assert "command: ls" in recorded.stdout
