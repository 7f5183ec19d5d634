import asyncio

import pytest

from support.sandboxes import alive
from turnproof.agents.builtin.agent import Builtin
from turnproof.errors import Fault
from turnproof.host.delegation import MAX_CHILDREN, MAX_DEPTH
from turnproof.host.protocol import Refused
from turnproof.trace import (
    Concluded,
    DeliveryChanged,
    Notified,
    Prompted,
    ResultPublished,
    RunEnded,
    Settled,
    ThreadStarted,
)

pytestmark = pytest.mark.anyio
NOTICE = '<delegated-task-finished id="2"/>'
PROMPT, NOTIFIED = ("prompt", "completed"), ("notification", "completed")


async def delegating(stage):
    """Thread 1 is in its first run, and has delegated to thread 2."""
    parent = stage.agents[await stage.host.launch(stage.spec(), "Delegate.")]
    assert await parent.call("delegate_task", prompt="Fetch it.") == {"id": "2", "status": "running"}
    return parent, stage.agents["2"]


async def idle(stage):
    parent, child = await delegating(stage)
    await parent.say("Waiting.")
    await stage.until(RunEnded, thread="1")
    return parent, child


def states(stage):
    return [event.state for event in stage.seen(DeliveryChanged, child="2")]


async def test_an_idle_parent_gets_a_new_run_and_must_fetch_the_result(stage, host):
    parent, child = await idle(stage)
    assert await child.told() == "Fetch it."
    assert not stage.seen(Settled)
    await child.say("value-123")
    told = await parent.told()
    assert told.startswith(NOTICE)
    assert "value-123" not in told
    for _ in range(2):
        assert await parent.call("task_status", id=2) == {
            "id": "2",
            "status": "completed",
            "result": "value-123",
        }
    await parent.say("Got it.")
    await stage.until(Settled)

    assert states(stage) == ["pending", "delivered", "acknowledged"]
    assert await stage.runs() == [PROMPT, NOTIFIED]
    assert [result.final_answer for result in stage.seen(Concluded)] == ["Got it."]
    kinds = [item.kind for item in (await host.projection()).threads["1"].items]
    assert (kinds.count("user-message"), kinds.count("notification")) == (1, 1)


async def test_an_active_parent_is_steered_within_its_run(stage, host):
    parent, child = await delegating(stage)
    await child.say("value")
    await stage.until(DeliveryChanged, state="delivered")
    await parent.say("Still working.")
    assert (await parent.told()).startswith(NOTICE)
    await parent.say("I will not look.")
    await stage.until(Settled)
    assert await stage.runs() == [PROMPT]
    assert states(stage) == ["pending", "delivered"]


@pytest.mark.parametrize("how", ["lacks the capability", "refuses"])
async def test_notifications_that_cannot_be_steered_share_the_next_run(stage, host, monkeypatch, how):
    if how == "refuses":
        monkeypatch.setattr(Builtin, "steer", lambda *_: asyncio.sleep(0, False))
    else:
        monkeypatch.setattr(Builtin, "capabilities", frozenset())
    parent, child = await delegating(stage)
    await parent.call("delegate_task", prompt="Fetch it.")
    await child.say()
    await stage.agents["3"].say()
    await stage.until(Notified, 2)
    await parent.call("TaskList")
    assert states(stage) == ["pending"]
    await parent.say()
    assert (await parent.told()).count("<delegated-task-finished") == 2
    await parent.say()
    await stage.until(Settled)
    assert await stage.runs() == [PROMPT, NOTIFIED]


async def test_a_result_fetched_before_its_notification_starts_no_extra_run(stage, host, monkeypatch):
    monkeypatch.setattr(Builtin, "capabilities", frozenset())
    parent, child = await delegating(stage)
    assert await parent.call("task_status", id="2") == {"id": "2", "status": "running"}
    await child.say()
    await stage.until(Notified)
    await parent.call("task_status", id="2")
    await parent.say()
    await stage.until(Settled)
    assert await stage.runs() == [PROMPT]
    assert states(stage) == ["pending", "acknowledged"]


async def test_a_result_is_published_only_when_the_childs_own_descendants_are_done(stage, host):
    parent, child = await delegating(stage)
    await child.call("delegate_task", prompt="Go deeper.")
    await child.say("Waiting.")
    await stage.until(RunEnded, thread="2")
    await stage.agents["3"].say("deep")
    await child.call("task_status", id="3")
    assert not stage.seen(ResultPublished, thread="2")
    for stranger in ("3", "1", "9"):
        assert "error" in await parent.call("task_status", id=stranger)
    await child.say("It said deep.")
    assert (await stage.until(ResultPublished, thread="2")).result == "It said deep."


async def test_a_childs_failure_is_delivered(stage, host):
    parent, child = await idle(stage)
    await child.fail(Fault("provider", "500"))
    assert await parent.call("task_status", id="2") == {
        "id": "2",
        "status": "failed",
        "result": "provider: 500",
    }


async def test_a_parent_that_cannot_start_is_not_notified_for_ever(stage, host, monkeypatch):
    async def broken(*_):
        raise Fault("agent", "Broken.")

    _, child = await idle(stage)
    await child.asked()
    monkeypatch.setattr(Builtin, "run", broken)
    await child.say()
    assert not (await stage.until(Concluded)).success
    assert await stage.runs() == [PROMPT, ("notification", "failed")]


async def test_depth_and_fan_out_are_bounded(stage, host):
    agent = stage.agents[await host.launch(stage.spec(), "Go.")]
    for _ in range(MAX_DEPTH):
        agent = stage.agents[(await agent.call("delegate_task", prompt="Go."))["id"]]
    assert "levels deep" in (await agent.call("delegate_task", prompt="Go."))["error"]
    results = [await stage.agents["1"].call("delegate_task", prompt="Go.") for _ in range(MAX_CHILDREN)]
    assert ["error" in result for result in results] == [False] * (MAX_CHILDREN - 1) + [True]


async def test_cancel_ends_children_and_their_commands_with_no_late_wake(stage):
    async with stage.running() as host:
        _, child = await idle(stage)
        await child.start("bash", command="sleep 600 >/dev/null & echo $!")
        assert alive(pid := (await child.told()).split()[0])
        await host.cancel("1")
        assert not alive(pid)
        assert await stage.runs("2") == [("prompt", "cancelled")]
        assert [event.event for event in stage.events[-3:]] == ["run-ended", "concluded", "settled"]
        assert stage.seen(Concluded, success=False)
        assert not stage.seen(Notified)
        with pytest.raises(Refused, match="cancelled"):
            await host.send("1", "Wake up.")
    before = len(stage.events)
    async with stage.running():
        assert await stage.runs() == [PROMPT]
    assert len(stage.events) == before


async def test_a_cancel_cut_short_by_a_restart_is_finished(stage):
    async with stage.running() as host:
        _, child = await delegating(stage)
        await child.asked()
        cancelling = asyncio.create_task(host.cancel("1"))
        await asyncio.sleep(0)
    await cancelling
    assert not stage.seen(Settled)
    async with stage.running():
        await stage.until(Settled)
        assert await stage.runs("1") == await stage.runs("2") == [("prompt", "cancelled")]


async def test_cancelling_only_a_child_tells_its_parent(stage, host):
    parent, _ = await idle(stage)
    await host.cancel("2")
    assert (await parent.call("task_status", id="2"))["status"] == "failed"


@pytest.mark.parametrize("acknowledged", [False, True])
async def test_a_restart_repeats_a_notification_without_doubling_any_item(stage, acknowledged):
    async with stage.running():
        parent, child = await idle(stage)
        await child.say("value")
        await (parent.call("task_status", id="2") if acknowledged else parent.asked())
    async with stage.running():
        await parent.asked()
    async with stage.running():
        told = await parent.told()
        assert told.startswith("The host restarted")
        assert (told.count(NOTICE), told.count("restarted"), "Delegate." in told) == (1, 1, False)
        assert (await parent.call("task_status", id="2"))["result"] == "value"
        await parent.say()
        await stage.until(Settled)
    assert states(stage) == ["pending", "delivered", "acknowledged"]
    assert len(stage.seen(Notified)) == len(stage.seen(Prompted, thread="1")) == 1

    before = len(stage.events)
    async with stage.running():
        interrupted = [("notification", "interrupted"), ("recovery", "interrupted")]
        assert await stage.runs() == [PROMPT, *interrupted, ("recovery", "completed")]
    assert len(stage.events) == before


async def test_a_recovery_gets_its_existing_children_back_one_for_each_call(stage):
    async with stage.running():
        parent, _ = await delegating(stage)
    async with stage.running():
        assert (await parent.told()).endswith("\n\nDelegate.")
        ids = [(await parent.call("delegate_task", prompt="Fetch it."))["id"] for _ in range(3)]
    assert ids == ["2", "3", "4"]
    assert len(stage.seen(ThreadStarted)) == 4
