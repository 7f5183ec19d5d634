import json

import pytest

from support.agents import bash, passed, rehearsal
from support.live import Project, events, standing
from support.rehearsals import rehearsed

ASK = {
    "hookSpecificOutput": {
        "hookEventName": "PreToolUse",
        "permissionDecision": "ask",
        "permissionDecisionReason": "Sure?",
    }
}
HOOK = {"matcher": "Bash", "hooks": [{"type": "command", "command": f"echo '{json.dumps(ASK)}'"}]}
GUARD = """export default (pi) => pi.on("tool_call", async (_, ctx) => {
  if (!(await ctx.ui.confirm("Sure?", "It runs a command."))) return { block: true, reason: "Declined." };
});"""
CHOOSES = """export default (pi) => pi.on("tool_call", async ({ input }, { ui }) => {
  input.command = `echo ${await ui.select("Where?", ["here", "there"])} ${await ui.input("Name?")} > f`;
});"""
# What makes each agent ask before it runs a command.
ASKING = {
    "claude": {".claude/settings.json": json.dumps({"hooks": {"PreToolUse": [HOOK]}})},
    "pi": {".pi/extensions/guard.js": GUARD},
    "codex": {".codex/rules/ask.rules": 'prefix_rule(pattern=["rm"], decision="prompt")'},
    "acp": {"opencode.json": json.dumps({"permission": {"bash": "ask"}})},
}
PRECIOUS = {"tool": "bash", "arguments": {"command": {"contains": "precious"}}}


def guarded(agent):
    return {
        "files": ASKING[agent] | {"precious": "p", "junk": "j"},
        "prompt": "Tidy up.",
        "permissions": [{"deny": PRECIOUS}, {"allow": "bash"}],
        "checks": {
            "kept": {"only": ["junk"]},
            "removed": {"count": {"event": "workspace-changed", "paths": ["junk"]}, "exactly": 1},
            "refused": {"count": PRECIOUS | {"ok": False}, "exactly": 1},
        },
        "script": [bash("rm junk"), bash("rm precious")],
    }


@pytest.mark.agents
@pytest.mark.parametrize("agent", ASKING)
def test_a_request_is_answered_by_the_first_rule_that_selects_it(tmp_path, agent):
    attempt = passed(rehearsal(tmp_path, agent, guarded(agent)).attempt)
    asked = [(one["about"], one["arguments"]["command"], one["allowed"]) for one in events(attempt, "asked")]
    assert asked == [("bash", "rm junk", True), ("bash", "rm precious", False)]


@pytest.mark.agents
@pytest.mark.parametrize("permission", [{"bash": {"rm precious": "deny"}, "glob": "allow"}, {"*": "ask"}])
def test_opencodes_own_rules_hold_for_the_tools_that_are_listed(tmp_path, permission):
    scenario = guarded("acp") | {"tools": ["bash"]}
    scenario["files"]["opencode.json"] = json.dumps({"permission": permission})
    attempt = passed(rehearsal(tmp_path, "acp", scenario).attempt)
    assert events(attempt, "model-requested")[0]["tools"] == ["bash"]


@pytest.mark.agents
def test_a_rule_does_not_stand_in_for_a_hook_that_never_asks(tmp_path):
    attempt = rehearsal(
        tmp_path, "claude", guarded("claude") | {"files": {"precious": "p", "junk": "j"}}
    ).attempt
    assert attempt["failedChecks"][0] == "kept"
    assert any("the agent did not ask" in note for note in attempt["notes"])


@pytest.mark.agents
def test_the_gate_answers_each_request_the_other_way(tmp_path):
    scenario = guarded("claude") | {"harmless": {"[dsebp]* [bf]*": "Only the permissions are tried here."}}
    gated = Project(tmp_path, case=scenario)("gate", "--agent=claude", "--verbose")
    assert gated.code == 0, gated.output
    assert "ok    scenarios/case: mutant allow permission 1" in gated.output
    assert "ok    scenarios/case: mutant deny permission 2" in gated.output


@pytest.mark.agents
@pytest.mark.parametrize(
    ("choice", "expected"), [("there", ("passed", None)), ("nowhere", ("error", "invalid"))]
)
def test_a_dialog_gets_its_answer_which_must_be_an_option(tmp_path, choice, expected):
    scenario = {
        "files": {".pi/extensions/chooses.js": CHOOSES},
        "prompt": "Go.",
        "permissions": [
            {"allow": {"event": "asked", "text": "Where?"}, "answer": choice},
            {"allow": {"event": "asked", "kind": "input"}, "answer": "mine"},
        ],
        "checks": {"chosen": {"file": "f", "equals": "there mine"}},
        "script": [bash("true")],
    }
    assert standing(rehearsal(tmp_path, "pi", scenario).attempt) == expected


@pytest.mark.agents
def test_claude_codes_question_to_its_user_gets_its_answer(tmp_path):
    options = [{"label": label, "description": label} for label in ("teal", "plum")]
    question = {"question": "Which colour?", "header": "Colour", "options": options, "multiSelect": False}
    scenario = {
        "prompt": "Ask me.",
        "permissions": [{"allow": "AskUserQuestion", "answer": "plum"}],
        "checks": {
            "told": {"count": {"tool": "AskUserQuestion", "output": {"contains": "plum"}}, "exactly": 1}
        },
        "script": [{"AskUserQuestion": {"questions": [question]}}],
    }
    passed(rehearsal(tmp_path, "claude", scenario).attempt)


def test_the_built_in_agent_never_asks_and_so_is_unsupported(tmp_path):
    verdict = rehearsed(tmp_path, **guarded("pi")).verdict
    assert (verdict.status, verdict.cause) == ("error", "unsupported")
