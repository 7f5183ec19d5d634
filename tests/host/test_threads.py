import asyncio

import pytest

from support.sandboxes import alive
from turnproof.agents.builtin.agent import Builtin
from turnproof.errors import Fault
from turnproof.host import agent as lifecycle
from turnproof.host.protocol import Refused
from turnproof.trace import AgentReady, Concluded, Faulted, Noted, Prompted, RunEnded, Settled

pytestmark = pytest.mark.anyio


async def test_a_prompt_is_run_concluded_and_settled(stage, host):
    thread = await host.launch(stage.spec(), "Hello.")
    await stage.agents[thread].call("TaskList")
    await stage.agents[thread].say("Hi.")
    await stage.until(Settled)
    assert [event.event for event in stage.events[:3] + stage.events[-3:]] == [
        *("thread-started", "prompted", "run-started", "run-ended", "concluded", "settled")
    ]
    assert {event.thread for event in stage.events} == {"1"}
    view = (await host.projection()).threads["1"]
    assert [item.kind for item in view.items] == [
        "user-message",
        "tool-call",
        "tool-result",
        "assistant-message",
    ]
    assert (view.result.final_answer, view.result.stats.runs, view.result.stats.tool_calls) == ("Hi.", 1, 1)


async def test_prompts_sent_during_a_run_wait_their_turn_even_across_a_restart(stage):
    async with stage.running() as host:
        await host.launch(stage.spec(), "First.")
        await stage.agents["1"].asked()
        await host.send("1", "Second.")
        await host.send("1", "Third.")
    async with stage.running():
        for expected in ("First.", "Second.", "Third."):
            assert (await stage.agents["1"].told()).endswith(expected)
            await stage.agents["1"].say(f"Did {expected}")
        await stage.until(Settled)
    assert [result.final_answer for result in stage.seen(Concluded)] == ["Did Third."]
    assert len(stage.seen(Prompted)) == 3


@pytest.mark.parametrize(
    ("error", "cause"),
    [
        (Fault("provider", "500"), "provider"),
        (KeyError("a bug"), "harness"),
        (asyncio.CancelledError(), "harness"),
    ],
)
async def test_a_failed_run_names_its_cause_and_the_next_resumes_on_a_new_driver(stage, host, error, cause):
    await host.launch(stage.spec(), "First.")
    await stage.agents["1"].fail(error)
    result = await stage.until(Concluded)
    assert (result.success, result.error.cause) == (False, cause)
    assert stage.seen(RunEnded, outcome="failed", cause=cause)

    await host.send("1", "Second.")
    assert (await host.projection()).threads["1"].result is None
    assert [message.text for message in (await stage.agents["1"].asked()).messages] == ["First.", "Second."]
    assert len(stage.seen(AgentReady)) == 2


async def test_a_background_command_is_outstanding_and_wakes_its_thread(stage, host):
    spec = stage.spec()
    await host.launch(spec, "Go.")
    await stage.agents["1"].start("bash", command="until [ -e go ]; do sleep 0.01; done", background=True)
    await stage.agents["1"].say("Waiting.")
    await stage.until(RunEnded)
    assert len((await host.projection()).threads["1"].background) == 1
    assert not stage.seen(Settled)
    (spec.launch.policy.workspace / "go").touch()
    await stage.agents["1"].say("It ended.")
    assert (await stage.until(Concluded)).final_answer == "It ended."
    assert await stage.runs() == [("prompt", "completed"), ("background", "completed")]


async def test_a_background_command_lost_in_a_restart_is_recovered(stage):
    async with stage.running() as host:
        await host.launch(stage.spec(), "Go.")
        await stage.agents["1"].start("bash", command="sleep 600", background=True)
        await stage.agents["1"].say("Waiting.")
        await stage.until(RunEnded)
    async with stage.running() as host:
        assert (await stage.agents["1"].told()).endswith("\n\nGo.")
        await stage.agents["1"].say()
        await stage.until(Settled)
        assert await stage.runs() == [("prompt", "completed"), ("recovery", "completed")]


async def test_a_cancelled_host_ends_its_commands_and_notes_the_strays(stage):
    async def drive():
        async with stage.running() as host:
            await host.launch(stage.spec(), "Go.")
            await asyncio.Future()

    running = asyncio.create_task(drive())
    await stage.agents["1"].start("bash", command="sleep 600 >/dev/null & echo $!")
    assert alive(pid := (await stage.agents["1"].told()).split()[0])
    running.cancel()
    await asyncio.wait([running])
    assert not alive(pid)
    assert "1 stray" in stage.seen(Noted)[0].text


async def test_an_agent_that_will_not_close_does_not_hold_the_host(stage, monkeypatch):
    monkeypatch.setattr(Builtin, "close", lambda _: asyncio.Future())
    monkeypatch.setattr(lifecycle, "GRACE", 0)
    async with stage.running() as host:
        await host.launch(stage.spec(), "Go.")
        await stage.agents["1"].asked()
    assert "did not stop" in stage.seen(Noted)[0].text


async def test_a_store_that_fails_is_reported_to_whoever_waits(stage, host):
    await host.launch(stage.spec(), "Go.")
    await stage.agents["1"].asked()
    host._journal.db.execute(
        "CREATE TRIGGER full BEFORE INSERT ON events BEGIN SELECT RAISE(ABORT, 'disk full'); END"
    )
    await stage.agents["1"].say()
    assert "disk full" in (await stage.until(Faulted, cause="harness")).message
    with pytest.raises(Fault, match="disk full"):
        async for _ in host.subscribe():
            pass
    assert not stage.seen(Concluded)


async def test_a_launch_that_could_never_run_is_refused_before_it_is_stored(stage, host):
    for spec, prompt in [
        (stage.spec(), " "),
        (stage.spec(driver="nobody"), "Go."),
        (stage.spec(host_tools=("TaskCreate",)), "Go."),
        (stage.spec(criteria="c", patterns=("(",)), "Go."),
    ]:
        with pytest.raises(Refused):
            await host.launch(spec, prompt)
    with pytest.raises(Refused, match="no thread '1'"):
        await host.send("1", "Go.")
    assert stage.events == []
