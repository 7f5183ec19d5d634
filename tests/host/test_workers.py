import pytest

from turnproof.errors import Fault
from turnproof.host.protocol import Refused
from turnproof.prompts import ledger, render
from turnproof.trace import Concluded, Prompted, RunEnded, Settled, WorkerChanged

pytestmark = pytest.mark.anyio
DONE = ("wake", "completed")


async def finish(agent, id):
    claim = (await agent.call("TaskClaim", id=id))["claimId"]
    await agent.call("TaskUpdate", id=id, status="completed", claimId=claim)
    await agent.say()
    return claim


async def test_an_empty_backlog_gets_one_wake_and_then_the_worker_is_removed(stage, host):
    assert await host.create_worker(stage.spec(), "The goal.") == "1"
    await stage.agents["1"].say()
    await stage.until(Settled)
    order = [
        event.event for event in stage.events if event.event not in ("agent-ready", "step-started", "said")
    ]
    assert order == [
        *(
            "thread-started",
            "worker-changed",
            "prompted",
            "run-started",
            "run-ended",
            "worker-changed",
            "settled",
        )
    ]
    assert (await host.projection()).workers["1"].state == "removed"
    assert not stage.seen(Concluded)


async def test_every_wake_is_the_contract_and_then_the_goal_until_the_budget_is_spent(stage, host):
    await host.create_task("s", "d")
    await host.create_worker(stage.spec(), "The {{ goal }}.", wakes=2)
    for _ in range(2):
        told = await stage.agents["1"].told()
        assert told == f"{render.text('contract')}\n\n# Goal\n\nThe {{{{ goal }}}}."
        await stage.agents["1"].say("I will do it later.")
    await stage.until(Settled)
    await host.create_task("another", "d")
    assert await stage.runs() == [DONE, DONE]
    assert [event.prompt for event in stage.seen(WorkerChanged)] == [told]


async def test_it_is_woken_again_for_the_task_that_it_unblocked(stage, host):
    await host.create_task("s", "d")
    await host.create_task("s", "d", depends_on=["1"])
    await host.create_worker(stage.spec(), "Go.")
    await finish(stage.agents["1"], "1")
    await finish(stage.agents["1"], "2")
    await stage.until(Settled)
    assert await stage.runs() == [DONE, DONE]
    assert stage.seen(WorkerChanged, state="removed")


async def test_it_settles_behind_a_foreign_lease_and_wakes_when_that_expires(stage, host):
    await host.claim_task(await host.create_task("s", "d"), owner="other", lease=60)
    await host.create_worker(stage.spec(), "Go.")
    await stage.agents["1"].say()
    await stage.until(Settled)
    stage.clock.advance(59)
    assert await stage.runs() == [DONE]
    stage.clock.advance(1)
    await finish(stage.agents["1"], "1")
    await stage.until(Settled, 2)


async def test_a_new_task_wakes_one_of_two_idle_workers(stage, host):
    await host.claim_task(await host.create_task("s", "d"), owner="other", lease=60)
    for thread in "12":
        await host.create_worker(stage.spec(), "Go.")
        await stage.agents[thread].say()
        await stage.until(Settled, thread=thread)
    await host.create_task("s", "d")
    await finish(stage.agents["1"], "2")
    await stage.until(Settled, 2, thread="1")
    assert await stage.runs("2") == [DONE]


async def test_after_its_agent_is_killed_the_next_wake_resumes_the_claim(stage, host):
    await host.create_task("s", "d")
    await host.create_worker(stage.spec(), "Go.")
    claim = (await stage.agents["1"].call("TaskClaim", id="1"))["claimId"]
    await host.kill_agent("1")
    await stage.until(RunEnded, outcome="failed", cause="agent")
    assert await finish(stage.agents["1"], "1") == claim
    await stage.until(Settled)


async def test_a_provider_failure_is_not_retried_by_waking_until_there_is_a_new_task(stage, host):
    await host.create_task("s", "d")
    await host.create_worker(stage.spec(), "Go.")
    await stage.agents["1"].fail(Fault("auth", "Bad key."))
    await stage.until(Settled)
    assert await stage.runs() == [("wake", "failed")]
    await host.create_task("s", "d")
    await stage.until(Prompted, 2)


async def test_a_restart_resumes_the_claim_without_spending_a_wake(stage):
    async with stage.running() as host:
        await host.create_task("s", "d")
        await host.create_worker(stage.spec(), "Go.", wakes=1)
        claim = (await stage.agents["1"].call("TaskClaim", id="1"))["claimId"]
    async with stage.running():
        assert (await stage.agents["1"].told()).startswith(render.text("contract"))
        assert await finish(stage.agents["1"], "1") == claim
        await stage.until(Settled)
        assert await stage.runs() == [("wake", "interrupted"), DONE]


async def test_loop_tools_change_and_remove_only_the_callers_own_worker(stage, host):
    await host.create_task("s", "d")
    await host.create_worker(stage.spec(), "Old goal.")
    await host.create_worker(stage.spec(), "Other goal.")
    agent = stage.agents["1"]
    assert "error" in await agent.call("LoopDelete", id="2")
    await agent.call("LoopUpdate", id="1", goal="New goal.")
    await agent.call("LoopDelete", id="1")
    await agent.say()
    await stage.until(Settled, thread="1")
    first, second = (await host.projection()).workers.values()
    assert (first.state, second.state) == ("removed", "stored")
    assert first.prompt.endswith("\nNew goal.")
    assert await stage.runs() == [DONE]


@pytest.mark.parametrize(
    ("contract", "migrated"), [("First.", True), ("Second.", True), ("Second.\nAnd mine.", False)]
)
async def test_a_worker_on_an_earlier_contract_is_migrated(stage, tmp_path, monkeypatch, contract, migrated):
    for version in ("First.", "Second.", render.text("contract")):
        (tmp_path / "contract.txt").write_text(version)
        ledger.record(tmp_path)
    monkeypatch.setattr(ledger, "FOLDER", tmp_path)
    goal = "First.\n\n# Goal\n\nA goal that looks like a prompt."
    async with stage.running() as host:
        await host.create_worker(stage.spec(), goal, contract=contract)
    expected = f"{render.text('contract') if migrated else contract}\n\n# Goal\n\n{goal}"
    for _ in range(2):
        async with stage.running() as host:
            assert await stage.agents["1"].told() == expected
            assert (await host.projection()).workers["1"].prompt == expected
    assert len(stage.seen(WorkerChanged)) == 1 + migrated


async def test_cancelling_a_worker_removes_it(stage, host):
    await host.create_task("s", "d")
    await host.create_worker(stage.spec(), "Go.")
    await stage.agents["1"].asked()
    await host.cancel("1")
    assert await stage.runs() == [("wake", "cancelled")]
    assert stage.seen(WorkerChanged, state="removed")


async def test_a_worker_that_could_not_work_is_refused(stage, host):
    for spec, options in [
        (stage.spec(), {"wakes": 0}),
        (stage.spec(), {"contract": ""}),
        (stage.spec(criteria="c"), {}),
    ]:
        with pytest.raises(Refused):
            await host.create_worker(spec, "Go.", **options)
    assert stage.events == []
