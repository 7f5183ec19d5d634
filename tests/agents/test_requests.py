"""What real agents ask of a provider that is not the endpoint, and what they make of its answers."""

import json

import pytest

from support.driving import Rig
from support.provider import Dropped, FakeProvider, Status, frame, in_turn
from turnproof.agents.registry import driver_for
from turnproof.models.conversation import Route
from turnproof.trace import Said, ToolCalled, ToolReturned

pytestmark = [pytest.mark.anyio, pytest.mark.agents]


@pytest.mark.parametrize(
    ("agent", "model", "asked"),
    [
        ("claude", "claude-sonnet-4-6", '"effort": "low"'),
        ("codex", "gpt-5.5", '"effort": "low"'),
        ("codex", "gpt-6.1-sol", '"effort": "low"'),
        ("acp", "a/b:8b", '"reasoning_effort": "low"'),
    ],
)
async def test_the_model_and_its_thinking_level_are_asked_for_by_name(tmp_path, agent, model, asked):
    with FakeProvider(lambda _: Status(400)) as provider:
        url, dialect = provider.url.removesuffix("/v1"), driver_for(agent).dialects[0]
        async with Rig(tmp_path) as rig:
            ended = await rig.run(
                agent, model=Route(url=url, token="t", dialect=dialect, model=model, thinking="low")
            )
    assert ended.cause == "provider", ended.error
    assert provider.requests[0].body["model"] == model
    assert asked in json.dumps(provider.requests[0].body)


async def test_pi_retries_a_dropped_stream_with_the_exact_model_and_thinking_level(tmp_path):
    with FakeProvider(in_turn(Dropped("Half"), "Whole.")) as provider:
        url = provider.url.removesuffix("/v1")
        async with Rig(tmp_path) as rig:
            await rig.run(
                "pi", model=Route(url=url, token="t", dialect="chat", model="a/b:8b", thinking="xhigh")
            )
    assert [said.text for said in rig.seen(Said)] == ["Whole."]
    assert [(r.body["model"], r.body["reasoning_effort"]) for r in provider.requests] == [
        ("a/b:8b", "xhigh")
    ] * 2


async def test_the_calls_that_a_script_makes_in_codexs_code_mode_are_the_calls(tmp_path):
    def response(**item):
        done = {"type": "response.output_item.done", "item": item}
        return Status(200, map(frame, [done, {"type": "response.completed", "response": {"id": "r"}}]))

    patch = "*** Begin Patch\n*** Add File: a.txt\n+one\n*** End Patch"
    script = f"""
    await tools.apply_patch({json.dumps(patch)});
    await tools.exec_command({{cmd: "grep 'two' a.txt"}});
    """
    answers = in_turn(
        response(type="custom_tool_call", call_id="c", name="exec", input=script),
        response(
            type="function_call", call_id="d", namespace="mcp__turnproof", name="TaskList", arguments="{}"
        ),
        response(type="message", role="assistant", content=[{"type": "output_text", "text": "Done."}]),
    )
    with FakeProvider(answers) as provider:
        route = Route(
            url=provider.url.removesuffix("/v1"), token="t", dialect="responses", model="gpt-6.1-sol"
        )
        async with Rig(tmp_path) as rig:
            ended = await rig.run("codex", model=route, host_tools=("TaskList",))
    assert (ended.answer, ended.error) == ("Done.", None)
    assert [(call.tool, call.arguments) for call in rig.seen(ToolCalled)] == [
        ("write", {"path": "a.txt", "content": "one\n"}),
        ("bash", {"command": "grep 'two' a.txt"}),
        ("TaskList", {}),
    ]
    assert [result.ok for result in rig.seen(ToolReturned)] == [True, False, True]
