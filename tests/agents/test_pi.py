"""Real pi with extensions, and against a provider that misbehaves."""

import pytest

from support.driving import Rig
from support.provider import Dropped, FakeProvider, in_turn
from turnproof.models.conversation import Route
from turnproof.settings import AgentSettings, Readiness
from turnproof.trace import ModelRequested, RunEnded, Said, ToolReturned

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
    assert rig.all(ModelRequested)[0].tools == ("Late",)
    (result,) = rig.all(ToolReturned)
    assert result.ok
    assert not command or result.output == "true"


async def test_a_tool_that_is_waited_for_is_not_offered_unless_it_is_listed(tmp_path):
    agent = extended(tmp_path, LATE, ready=Readiness(tools=("Unlisted",)))
    async with Rig(tmp_path) as rig:
        await rig.run(agent, [{"say": "Done."}], tools=("bash",))
    assert rig.all(ModelRequested)[0].tools == ("bash",)


async def test_an_extension_that_does_not_load_is_an_error_with_its_message(tmp_path):
    async with Rig(tmp_path) as rig:
        ended = await rig.run(extended(tmp_path, "throw new Error('no such thing')"))
    assert ended.cause == "agent"
    assert "no such thing" in ended.error


@pytest.mark.parametrize(("handler", "outcome"), [("pi.sendUserMessage('Go.')", "completed"), ("", "failed")])
async def test_a_prompt_that_an_extension_handles_never_hangs(tmp_path, handler, outcome):
    agent = extended(tmp_path, f"pi.registerCommand('go', {{ handler() {{ {handler} }} }})")
    async with Rig(tmp_path) as rig:
        await rig.run(agent, [{"say": "Done."}], "/go")
    assert [run.outcome for run in rig.all(RunEnded)] == [outcome]


async def test_a_dropped_stream_is_retried_with_the_exact_model_and_thinking_level(tmp_path):
    with FakeProvider(in_turn(Dropped("Half"), "Whole.")) as provider:
        url = provider.url.removesuffix("/v1")
        async with Rig(tmp_path) as rig:
            await rig.run(
                "pi", model=Route(url=url, token="t", dialect="chat", model="a/b:8b", thinking="xhigh")
            )
    assert [said.text for said in rig.all(Said)] == ["Whole."]
    assert [(r.body["model"], r.body["reasoning_effort"]) for r in provider.requests] == [
        ("a/b:8b", "xhigh")
    ] * 2
