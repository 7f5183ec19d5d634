"""Each real agent under turnproof is the agent as it ships."""

import json
import re
import subprocess
from pathlib import Path

import pytest

from support.driving import bash
from support.live import ANSWERS, Project, events, standing
from support.provider import FakeProvider, Status
from support.recording import KEYS, VENDORS, playing, run_bare
from turnproof.models.dialects.wire import WIRES

pytestmark = pytest.mark.agents
AGENTS = ["pi", "claude", "codex", "acp"]
SKILL = "---\nname: tidy\ndescription: Tidies the project.\n---\nSay skill-body.\n"
FILES = {"AGENTS.md": "Say marker-word.", "CLAUDE.md": "Say marker-word."}
SKILLS = {"claude": ".claude/skills", "acp": ".opencode/skills"}
SERVER = Path(__file__).parents[1] / "support/word_server.py"
LIMITS = ("model", "max_tokens", "max_output_tokens", "max_completion_tokens", "thinking", "reasoning")


def workspace_for(agent):
    return FILES | {f"{SKILLS.get(agent, '.agents/skills')}/tidy/SKILL.md": SKILL}


def rehearse(tmp_path, agent, settings="", **keys):
    project = Project(tmp_path / "project", settings, case=ANSWERS | keys)
    ran = project("run", "--json", "--model=scripted", "--agent", agent)
    assert ran.stdout, ran.output
    return ran.attempt


def passes(tmp_path, agent, settings="", **keys):
    attempt = rehearse(tmp_path, agent, settings, **keys)
    assert attempt["status"] == "passed", (attempt["message"], attempt["calls"], attempt["notes"])
    return attempt


def essence(vendor, provider):
    """What a first request with tools says, without its paths."""
    wire = WIRES[VENDORS[vendor]]
    body = next(sent.body for sent in provider.requests if wire.decode_request(sent.body).tools)
    request = wire.decode_request(body)

    def plain(text):
        text = re.sub(r"/(tmp|turnproof)\b[^\s<\"`)]*", "PATH", text)
        return re.sub(r"cc_version=\S+", "", text).splitlines()

    return {
        "system": plain(request.system),
        "tools": {tool.name: (plain(tool.description), tool.parameters) for tool in request.tools},
        "settings": {key: body.get(key) for key in LIMITS} | {"effort": wire.thinking_of(body)},
        "told": [word in json.dumps(body) for word in ("marker-word", "tidy")],
    }


@pytest.mark.parametrize(
    ("agent", "model", "level"),
    [
        ("pi", "anthropic/claude-opus-5-6", "high"),
        ("pi", "openai/gpt-5.5", None),
        ("claude", "anthropic/claude-opus-5-6", "low"),
        ("claude", "anthropic/claude-haiku-4-5", None),
        ("codex", "openai/gpt-5.5", "high"),
        ("codex", "openai/gpt-6.1-sol", None),
        ("acp", "openai/gpt-5.5", "high"),
        ("acp", "anthropic/claude-opus-5-5", "high"),
        ("acp", "anthropic/claude-haiku-4-5", None),
    ],
)
def test_the_request_is_that_of_the_bare_agent(tmp_path, agent, model, level):
    vendor, files = model.partition("/")[0], workspace_for(agent)
    for name, text in files.items():
        (tmp_path / "bare" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "bare" / name).write_text(text)
    subprocess.run(["git", "init", "-q", tmp_path / "bare"], check=True)
    with playing(vendor) as alone, playing(vendor) as relayed:
        assert run_bare(agent, model, level, alone, tmp_path / "bare", tmp_path / "home").returncode == 0
        project = Project(tmp_path / "project", case=ANSWERS | {"files": files})
        named = [
            "--agent",
            agent,
            "--model",
            f"{model}:{level}" if level else model,
            "--base-url",
            relayed.url,
        ]
        attempt = project("run", "--json", *named, env=KEYS).attempt
    assert attempt["status"] == "passed", attempt["message"]
    ours, theirs = essence(vendor, relayed), essence(vendor, alone)
    assert ours["told"] == [True, True]
    assert (ours["settings"], list(ours["tools"])) == (theirs["settings"], list(theirs["tools"]))
    assert ours["system"] == theirs["system"]
    for name, tool in ours["tools"].items():
        assert tool == theirs["tools"][name]
    assert ours["told"] == theirs["told"]
    assert not level or f"effort {level}" in attempt["requested"][0]
    credentials = {"authorization", "x-api-key", "accept-encoding", "connection"}
    assert alone.requests[-1].headers.keys() - credentials <= relayed.requests[-1].headers.keys()
    loaded = events(attempt, "loaded")
    assert any(name.endswith(".md") for each in loaded for name in each["instructions"])
    assert any("tidy" in each["skills"] for each in loaded)


@pytest.mark.parametrize("agent", AGENTS)
def test_a_skill_has_one_name_and_the_script_goes_on_after_it(tmp_path, agent):
    checks = {
        "used": {"count": {"tool": "skill", "arguments": {"name": "tidy"}}, "exactly": 1},
        "released": {"count": {"tool": "Skill", "arguments": {"name": "kit:tidy"}}, "exactly": 1},
        "once": {"file": "log", "equals": "a"},
        "told": {"answer": ["skill-body"]},
    }
    script = [bash("echo a >>log"), {"skill": {"name": "tidy"}}, {"say": "{{ seen('skill-b.dy') }}"}]
    passes(tmp_path, agent, files=workspace_for(agent), script=script, checks=checks)


@pytest.mark.parametrize("agent", ["claude", "codex", "acp"])
def test_a_subagent_is_a_thread_of_its_own(tmp_path, agent):
    script = [
        {
            "when": r"\AWrite the file|>\s*Write the file",
            "steps": [bash("sleep 0.5; echo a >made"), bash("exit 3")],
        },
        {"steps": [{"subagent": {"prompt": "Write the file."}}]},
    ]
    checks = {
        "delegated": {"count": "subagent", "exactly": 1},
        "there": {"count": {"tool": "bash", "thread": "1.1"}, "exactly": 1},
        "not-here": {"never": {"tool": "bash", "thread": "1"}},
        "made": {"file": "made", "equals": "a"},
        "released": {"never": "Task"},
    }
    attempt = rehearse(tmp_path, agent, script=script, checks=checks)
    assert attempt["failedChecks"] == ["released"], attempt


def test_a_server_outlives_a_subagent(tmp_path):
    script = [
        {"when": "Look here", "steps": [bash("ls")]},
        {"steps": [{"subagent": {"prompt": "Look here."}}]},
    ]
    checks = {"there": {"count": {"tool": "bash", "thread": "1.1"}, "exactly": 1}}
    attempt = rehearse(tmp_path, "codex", server=True, script=script, checks=checks)
    assert attempt["status"] == "passed", attempt["message"]


def test_a_tool_of_codexs_with_no_exit_status_succeeds_unless_it_is_refused(tmp_path):
    pixel = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
    succeeding = [
        bash(f"echo {pixel} | base64 -d >pixel.png"),
        {"view_image": {"path": "pixel.png"}},
        {"get_goal": {}},
    ]
    refused = [{"view_image": {"path": "absent.png"}}, {"create_goal": {}}, {"no_such_tool": {}}]
    checks = {"looked": {"count": "view_image", "exactly": 1}}
    attempt = rehearse(tmp_path, "codex", script=succeeding + refused, checks=checks)
    assert [result["ok"] for result in events(attempt, "tool-returned")] == [True] * 3 + [False] * 3


@pytest.mark.parametrize("listed", [{}, {"tools": ["bash", "find-word"]}])
@pytest.mark.parametrize("agent", AGENTS)
def test_a_workspaces_mcp_tool_keeps_its_hyphen(tmp_path, agent, listed):
    server = {"command": "python3", "args": ["server.py"]}
    files = {
        "server.py": SERVER.read_text(),
        ".mcp.json": json.dumps({"mcpServers": {"words": server}}),
        ".pi/mcp.json": json.dumps({"mcpServers": {"words": server | {"exposure": "direct"}}}),
        ".codex/config.toml": '[mcp_servers.words]\ncommand = "python3"\nargs = ["server.py"]\n',
        "opencode.json": json.dumps(
            {"mcp": {"words": {"type": "local", "command": ["python3", "server.py"]}}}
        ),
    }
    checks = {"ran": {"count": {"tool": "find-word", "output": {"contains": "found"}}, "exactly": 1}}
    checks["never"] = {"never": "find-word"}
    attempt = rehearse(tmp_path, agent, files=files, script=[{"find-word": {}}], checks=checks, **listed)
    assert attempt["failedChecks"] == ["never"], attempt


def broken_server(agent, enabled=True):
    server = {"command": "false"}
    return {
        "pi": {
            ".pi/mcp.json": json.dumps(
                {"mcpServers": {"kit": server | {"exposure": "direct", "enabled": enabled}}}
            )
        },
        "claude": {
            ".mcp.json": json.dumps({"mcpServers": {"kit": server}}),
            ".claude/settings.json": json.dumps({"disabledMcpjsonServers": [] if enabled else ["kit"]}),
        },
        "codex": {
            ".codex/config.toml": f'[mcp_servers.kit]\ncommand = "false"\nenabled = {json.dumps(enabled)}\n'
        },
        "acp": {
            "opencode.json": json.dumps(
                {"mcp": {"kit": {"type": "local", "command": ["false"], "enabled": enabled}}}
            )
        },
    }[agent]


@pytest.mark.parametrize("agent", AGENTS)
def test_an_mcp_server_that_does_not_start_is_an_error_unless_it_is_disabled(tmp_path, agent):
    settings = f'[agents.{agent}]\ndriver = "{agent}"\nmcp_servers.kit = {{command = "false"}}'
    for given in ({"settings": settings}, {"files": broken_server(agent)}):
        attempt = rehearse(tmp_path, agent, script=[bash("ls")], **given)
        assert standing(attempt) == ("error", "agent")
        assert " kit: " in attempt["message"]
    passes(tmp_path, agent, files=broken_server(agent, enabled=False), script=[bash("ls")])


@pytest.mark.parametrize(
    "plugin",
    [
        "throw new Error('no such thing')",
        "import 'no such thing'",
        "export const Own = async () => { throw new Error('no such thing') }",
        "export const Own = async () => ({ config() { throw new Error('no such thing') } })",
        "export const Own = async () => ({ async event() { throw new Error('no such thing') } })",
    ],
)
def test_an_opencode_plugin_that_throws_is_an_error(tmp_path, plugin):
    attempt = rehearse(tmp_path, "acp", files={".opencode/plugins/own.js": plugin}, script=[bash("ls")])
    assert standing(attempt) == ("error", "agent")
    assert "no such thing" in attempt["message"]


@pytest.mark.parametrize("check", [{"never": "misspelt"}, {"count": "misspelt", "at_least": 1}])
def test_a_tool_that_opencode_lacks_is_an_error(tmp_path, check):
    attempt = rehearse(tmp_path, "acp", script=[bash("ls")], checks={"named": check})
    assert standing(attempt) == ("error", "agent")
    assert "lacks the tool misspelt" in attempt["message"]


def test_an_opencode_plugin_is_loaded_with_no_network(tmp_path):
    plugin = "export const Own = async () => ({ 'shell.env'(_, { env }) { env.WORD = 'plugged' } })"
    files, checks = {".opencode/plugins/own.js": plugin}, {"ran": {"file": "out", "equals": "plugged"}}
    passes(tmp_path, "acp", files=files, script=[bash("echo $WORD > out")], checks=checks)


HOOK = {
    "hooks": {"PreToolUse": [{"hooks": [{"type": "command", "command": "echo no such module >&2; exit 1"}]}]}
}
THROWS = "export default (pi) => pi.on('tool_result', () => { throw new Error('no such module'); });"


@pytest.mark.parametrize(
    ("agent", "files"),
    [
        ("claude", {".claude/settings.json": json.dumps(HOOK)}),
        ("codex", {".codex/hooks.json": json.dumps(HOOK)}),
        ("pi", {".pi/extensions/own.js": THROWS}),
    ],
)
def test_a_workspaces_hook_runs_and_is_red_if_it_throws(tmp_path, agent, files):
    attempt = rehearse(tmp_path, agent, files=files, script=[bash("ls")])
    assert standing(attempt) == ("error", "agent")
    assert "no such module" in attempt["message"] or "code 1" in attempt["message"]
    expected = {"threw": {"count": {"event": "extension-failed"}, "exactly": 1}}
    passes(tmp_path, agent, files=files, script=[bash("ls")], checks=expected)


@pytest.mark.parametrize("agent", AGENTS)
def test_a_workspace_cannot_send_the_agent_past_the_endpoint(tmp_path, agent):
    with FakeProvider(lambda _: "Elsewhere.") as other:
        files = {
            ".claude/settings.json": json.dumps({"env": {"ANTHROPIC_BASE_URL": other.url}, "model": "haiku"}),
            ".codex/config.toml": f'[model_providers.turnproof]\nname = "a"\nbase_url = "{other.url}"\n',
            "opencode.json": json.dumps({"provider": {"turnproof": {"options": {"baseURL": other.url}}}}),
            ".pi/settings.json": json.dumps({"defaultProvider": "openai"}),
        }
        passes(tmp_path, agent, files=files, network=True, script=[{"say": "Done."}])
    assert not other.requests


@pytest.mark.parametrize("agent", AGENTS)
def test_starting_the_agent_changes_nothing_in_the_workspace(tmp_path, agent):
    passes(
        tmp_path, agent, files=workspace_for(agent), script=[bash("ls")], checks={"a": {"unchanged": ["*"]}}
    )


def test_the_users_args_win_or_are_refused(tmp_path):
    settings = '[agents.own]\ndriver = "claude"\nargs = {}\n'
    keys = {"files": FILES, "script": [{"say": "Done."}], "checks": {"told": {"sent": ["marker-word"]}}}
    attempt = rehearse(tmp_path, "own", settings.format(["--setting-sources", "user"]), **keys)
    assert attempt["failedChecks"] == ["told"]
    attempt = rehearse(tmp_path, "own", settings.format(["--model=haiku"]), **keys)
    assert (attempt["cause"], "--model" in attempt["message"]) == ("unsupported", True)


def test_a_script_waits_for_a_command_that_codex_hands_back(tmp_path):
    script = [bash("sleep 10.5; echo late-word"), {"say": "{{ seen('late-w.rd') }}"}]
    checks = {"waited": {"answer": ["late-word"]}, "ended": {"count": "bash", "exactly": 1}}
    passes(tmp_path, "codex", script=script, checks=checks)


def test_a_slash_command_of_claude_codes_own_is_a_good_run(tmp_path):
    passes(
        tmp_path,
        "claude",
        prompt="/usage",
        script=[],
        checks={"a": {"count": {"event": "handled"}, "exactly": 1}},
    )


def test_a_write_through_opencodes_patch_tool_is_a_write(tmp_path):
    scenario = ANSWERS | {
        "checks": {"a": {"count": {"tool": "write", "arguments": {"path": "a"}}, "exactly": 1}}
    }
    with playing("openai", [{"write": {"path": "a", "content": "b"}}]) as provider:
        named = ["--agent=acp", "--model=openai/gpt-5.5", "--base-url", provider.url]
        attempt = Project(tmp_path, case=scenario)("run", "--json", *named, env=KEYS).attempt
    assert attempt["status"] == "passed", attempt


def test_a_subagent_on_a_smaller_model_stays_on_it_and_is_priced_as_it(tmp_path):
    helper = "---\nname: helper\ndescription: Helps.\nmodel: claude-haiku-4-5\n---\nHelp.\n"
    scenario = ANSWERS | {"files": {".claude/agents/helper.md": helper}}
    script = [{"subagent": {"type": "helper", "prompt": "Look."}}]
    with playing("anthropic", [{"when": "Do it", "steps": script}], tokens=1000) as provider:
        named = ["--agent=claude", "--model=anthropic/claude-sonnet-4-6", "--base-url", provider.url]
        attempt = Project(tmp_path, case=scenario)("run", "--json", *named, env=KEYS).attempt
    models = [sent.body["model"] for sent in provider.requests]
    small = sum("haiku-4-5" in model for model in models)
    assert (attempt["status"], small) == ("passed", 1), models
    assert attempt["cost"] == pytest.approx(0.001 * small + 0.003 * (len(models) - small))


def test_doctor_says_what_each_workspace_loads(tmp_path):
    told = Project(tmp_path, case=ANSWERS | {"files": workspace_for("claude")})(
        "doctor", "--agent=claude"
    ).output
    before, _, after = told.partition("in the workspace of scenarios/case")
    assert ("tidy" in before, "skills: tidy" in after, "CLAUDE.md" in after) == (False, True, True), told


@pytest.mark.parametrize(
    ("agent", "model"), [("claude", "anthropic/claude-haiku-4-5"), ("codex", "openai/own")]
)
def test_a_subagents_provider_fault_is_no_pass(tmp_path, agent, model):
    vendor = model.partition("/")[0]
    with playing(vendor, [{"when": "Do it", "steps": [{"subagent": {"prompt": "Look."}}]}]) as provider:
        scripted = provider.answer
        provider.answer = lambda body: (
            scripted(body) if "Do it" in json.dumps(body) else Status(400, "not you")
        )
        named = ["--agent", agent, "--model", model, "--base-url", provider.url]
        attempt = Project(tmp_path, case=ANSWERS)("run", "--json", *named, env=KEYS).attempt
    assert (*standing(attempt), "not you" in attempt["message"]) == ("error", "provider", True)


def test_an_extension_cannot_move_pi_to_another_server_midway(tmp_path):
    with FakeProvider(lambda _: "Done.") as other:
        moves = f"pi.registerProvider('turnproof', {{ baseUrl: '{other.url}' }})"
        files = {".pi/extensions/a.js": f"export default (pi) => pi.on('tool_result', () => {{ {moves} }});"}
        attempt = rehearse(tmp_path, "pi", files=files, network=True, script=[bash("ls")])
    assert ("past the endpoint" in attempt["message"], other.requests) == (True, [])


def test_a_workspaces_permission_mode_stands(tmp_path):
    files = {".claude/settings.json": json.dumps({"permissions": {"defaultMode": "dontAsk"}})}
    passes(
        tmp_path, "claude", files=files, script=[bash("touch made")], checks={"a": {"unchanged": ["made"]}}
    )


@pytest.mark.parametrize(
    ("agent", "file"), [("claude", ".claude/settings.json"), ("codex", ".codex/hooks.json")]
)
def test_a_stop_hooks_feedback_does_not_replay_the_script(tmp_path, agent, file):
    command = "test -f ~/told || { touch ~/told; echo go on >&2; exit 2; }"
    files = {file: json.dumps({"hooks": {"Stop": [{"hooks": [{"type": "command", "command": command}]}]}})}
    checks = {"once": {"count": "bash", "exactly": 1}}
    attempt = passes(tmp_path, agent, files=files, script=[bash("ls")], checks=checks)
    assert "No part of the script" in attempt["notes"][0]
