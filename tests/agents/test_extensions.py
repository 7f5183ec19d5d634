"""Real agents with a user's extensions."""

import pytest

from support.driving import Rig
from turnproof.settings import AgentSettings, Readiness
from turnproof.trace import ModelRequested, RunEnded, ToolReturned

pytestmark = [pytest.mark.anyio, pytest.mark.agents]

LATE = """
const tool = (name) => pi.registerTool({
  name, label: name, description: name, parameters: { type: "object", properties: {} },
  execute: async () => ({ content: [{ type: "text", text: String(globalThis.loaded) }], details: {} }),
});
setTimeout(() => ["Late", "Unlisted"].forEach(tool), 1000);
setTimeout(() => { globalThis.loaded = true; pi.registerCommand("tasks", { handler() {} }); }, 2000);
"""


def extended(tmp_path, body, **settings):
    extension = tmp_path / "extension" / "index.mjs"
    extension.parent.mkdir()
    extension.write_text(f"export default (pi) => {{ {body} }};")
    return AgentSettings(driver="pi", extensions=(extension,), **settings)


@pytest.mark.parametrize("command", [None, "tasks"])
async def test_the_prompt_waits_for_what_an_extension_registers_late(tmp_path, command):
    async with Rig(tmp_path) as rig:
        await rig.run(
            extended(tmp_path, LATE, ready=Readiness(command=command)), [{"Late": {}}], tools=("Late",)
        )
    assert rig.seen(ModelRequested)[0].tools == ("Late",)
    (result,) = rig.seen(ToolReturned)
    assert result.ok
    assert not command or result.output == "true"


async def test_a_tool_that_is_waited_for_is_not_offered_unless_it_is_listed(tmp_path):
    agent = extended(tmp_path, LATE, ready=Readiness(tools=("Unlisted",)))
    async with Rig(tmp_path) as rig:
        await rig.run(agent, [{"say": "Done."}], tools=("bash",))
    assert rig.seen(ModelRequested)[0].tools == ("bash",)


async def test_an_extension_that_does_not_load_is_an_error_with_its_message(tmp_path):
    async with Rig(tmp_path) as rig:
        ended = await rig.run(extended(tmp_path, "throw new Error('no such thing')"))
    assert ended.cause == "agent"
    assert "no such thing" in ended.error


@pytest.mark.parametrize(("handler", "runs"), [("pi.sendUserMessage('Go.')", 2), ("", 1)])
async def test_a_prompt_that_an_extension_handles_never_hangs(tmp_path, handler, runs):
    agent = extended(tmp_path, f"pi.registerCommand('go', {{ handler() {{ {handler} }} }})")
    async with Rig(tmp_path) as rig:
        await rig.run(agent, [{"say": "Done."}], "/go")
    assert [run.outcome for run in rig.seen(RunEnded)] == ["completed"] * runs


async def test_claude_code_loads_an_extension_as_a_plugin(tmp_path):
    (tmp_path / "kit/commands").mkdir(parents=True)
    (tmp_path / "kit/commands/tasks.md").write_text("List the tasks.")
    agent = AgentSettings(driver="claude", ready=Readiness(command="kit:tasks"))
    async with Rig(tmp_path) as rig:
        assert "lacks the command /kit:tasks" in (await rig.run(agent)).error
        assert (
            await rig.run(agent.model_copy(update={"extensions": (tmp_path / "kit",)}))
        ).outcome == "completed"
