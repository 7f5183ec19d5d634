import pytest

from turnproof.models.conversation import Request, Tool
from turnproof.models.tools import canonical, native, unmarked_servers
from turnproof.settings import AgentSettings


def offer(**tools):
    offered = (Tool(name, "", {"properties": dict.fromkeys(keys.split())}) for name, keys in tools.items())
    return Request("", (), tuple(offered))


AGENTS = {
    "builtin": offer(bash="command background", read="path", write="path", edit="path old new", TaskGet="id"),
    "pi": offer(bash="command", read="path", write="path", edit="path edits", mcp__turnproof__TaskGet="id"),
    "claude": offer(
        Bash="command", Read="file_path", Write="file_path", Edit="file_path", mcp__turnproof__TaskGet="id"
    ),
    "codex": offer(exec_command="cmd", **{"mcp__turnproof.TaskGet": "id"}),
    "codex-freeform": offer(exec_command="cmd", apply_patch="", **{"mcp__turnproof.TaskGet": "id"}),
    "opencode": offer(
        bash="command", read="filePath", write="filePath", edit="filePath", turnproof_TaskGet="id"
    ),
}
CALLS = {
    "bash": {"command": "ls", "background": True},
    "write": {"path": "a b.txt", "content": "one\n\nEOF\n*** Add File: x\n"},
    "edit": {"path": "a.txt", "old": "one\ntwo", "new": "-three"},
    "TaskGet": {"id": "1"},
}


@pytest.mark.parametrize("agent", AGENTS)
@pytest.mark.parametrize("tool", CALLS)
def test_a_call_goes_to_an_offered_tool_and_reads_back_the_same(agent, tool):
    name, arguments = native(tool, CALLS[tool], AGENTS[agent])
    assert name in [offered.name for offered in AGENTS[agent].tools]
    assert canonical(name, arguments) == [(tool, CALLS[tool])]


@pytest.mark.parametrize(
    ("agent", "tool", "arguments", "expected"),
    [
        ("claude", "bash", CALLS["bash"], ("Bash", {"command": "ls", "run_in_background": True})),
        ("claude", "read", {"path": "a"}, ("Read", {"file_path": "a"})),
        ("opencode", "read", {"path": "a"}, ("read", {"filePath": "a"})),
        ("codex", "read", {"path": "a b"}, ("exec_command", {"cmd": "cat -- 'a b'"})),
        (
            "pi",
            "edit",
            {"path": "a", "old": "x", "new": "y"},
            ("edit", {"path": "a", "edits": [{"oldText": "x", "newText": "y"}]}),
        ),
    ],
)
def test_each_agent_gets_its_own_arguments(agent, tool, arguments, expected):
    assert native(tool, arguments, AGENTS[agent]) == expected


def test_a_tool_that_is_not_offered_keeps_its_canonical_name():
    assert native("LoopDelete", {"id": "1"}, AGENTS["claude"]) == ("LoopDelete", {"id": "1"})


def test_a_flat_prefix_is_stripped_only_for_a_known_server():
    assert native("ping", {}, offer(kit_ping="")) == ("kit_ping", {})
    assert canonical("kit_ping", {}, ["kit"]) == [("ping", {})]
    assert canonical("task_status", {}) == [("task_status", {})]


def test_a_call_with_broken_arguments_is_still_its_tool():
    assert canonical("Write", "{oops") == [("write", {"input": "{oops"})]
    assert canonical("edit", {"path": "a", "edits": 3}) == [("edit", {"path": "a", "edits": 3})]


def test_every_file_of_a_patch_is_a_call():
    patch = "*** Delete File: a\n*** Add File: b\n+x\n*** Update File: c\n*** Move to: d\n@@\n-y\n+z"
    assert canonical("apply_patch", f"*** Begin Patch\n{patch}\n*** End Patch") == [
        ("edit", {"path": "a"}),
        ("write", {"path": "b", "content": "x\n"}),
        ("edit", {"path": "c", "old": "y", "new": "z"}),
        ("write", {"path": "d"}),
    ]


@pytest.mark.parametrize(("driver", "tool"), [("acp", "search"), ("pi", "github_search")])
def test_only_an_agent_that_spells_them_so_has_a_servers_name_taken_off_its_tools(driver, tool):
    agent = AgentSettings(driver=driver, mcp_servers={"github": {"command": "serve"}})
    assert canonical("github_search", {}, unmarked_servers(agent)) == [(tool, {})]


def test_a_patch_beside_other_commands_is_a_shell_call():
    command = native("write", CALLS["write"], AGENTS["codex"])[1]["cmd"] + "\nrm x"
    assert canonical("exec_command", {"cmd": command}) == [("bash", {"command": command})]
