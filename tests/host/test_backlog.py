import base64
import multiprocessing
import re
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.stage import ManualClock
from turnproof.host.backlog import LEASE, Backlog
from turnproof.host.clock import Clock
from turnproof.host.journal import Journal
from turnproof.host.protocol import MAX_TEXT, Refused
from turnproof.host.store import open_store
from turnproof.trace import Concluded, TaskChanged

pytestmark = pytest.mark.anyio


@pytest.fixture
async def agent(stage, host):
    await host.create_task("Write the receipt", "The secret instructions")
    return stage.agents[await host.launch(stage.spec(), "Work.")]


async def test_only_task_get_shows_the_description(agent):
    listed = {
        "id": "1",
        "subject": "Write the receipt",
        "status": "pending",
        "blockedBy": [],
        "eligible": True,
    }
    assert await agent.call("TaskList") == {"tasks": [listed]}
    assert (await agent.call("TaskGet", id=1))["description"] == "The secret instructions"


async def test_completion_needs_the_current_claim_id(stage, agent):
    assert "error" in await agent.call("TaskUpdate", id="1", status="completed", claimId="")
    claim = (await agent.call("TaskClaim", id="1"))["claimId"]
    assert re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]{15,}", claim)
    assert "error" in await agent.call("TaskUpdate", id="1", status="completed")
    assert "error" in await agent.call("TaskUpdate", id="1", status="completed", claimId=claim + "é")
    assert not stage.seen(TaskChanged, status="completed")

    assert "error" not in await agent.call("TaskUpdate", id="1", status="completed", claimId=claim)
    assert stage.seen(TaskChanged, status="completed", thread="1")
    assert "already completed" in (await agent.call("TaskClaim", id="1"))["error"]


async def test_an_owner_gets_the_same_claim_again_even_after_its_lease(stage, agent):
    claim = (await agent.call("TaskClaim", id="1"))["claimId"]
    stage.clock.advance(LEASE + 1)
    assert (await agent.call("TaskClaim", id="1"))["claimId"] == claim
    assert (await agent.call("TaskGet", id="1"))["claimId"] == claim
    assert len(stage.seen(TaskChanged, claim_id=claim)) == 1


async def test_a_live_claim_is_refused_and_hidden_and_an_expired_one_is_taken_over(stage, host, agent):
    theirs = await host.claim_task("1", owner="other", lease=60)
    shown = [await agent.call(tool, id="1") for tool in ("TaskGet", "TaskList", "TaskClaim")]
    assert (shown[0]["lease"], shown[0]["eligible"]) == ("live", False)
    assert "other holds a live claim" in shown[2]["error"]
    assert theirs not in str(shown)

    stage.clock.advance(60)
    assert (await agent.call("TaskGet", id="1"))["lease"] == "expired"
    assert (await agent.call("TaskClaim", id="1"))["claimId"] != theirs
    with pytest.raises(Refused, match="not the current claimId"):
        await host.complete_task("1", theirs)


async def test_a_heartbeat_keeps_a_claim_and_giving_up_frees_it(stage, host, agent):
    claim = (await agent.call("TaskClaim", id="1"))["claimId"]
    stage.clock.advance(LEASE - 1)
    assert "error" in await agent.call("TaskHeartbeat", id="1", claimId="wrong")
    await agent.call("TaskHeartbeat", id="1", claimId=claim)
    stage.clock.advance(LEASE - 1)
    with pytest.raises(Refused, match="live claim"):
        await host.claim_task("1", owner="other", lease=1)
    await agent.call("TaskUpdate", id="1", status="pending", claimId=claim)
    assert await host.claim_task("1", owner="other", lease=1) != claim


async def test_a_task_is_blocked_until_its_dependency_is_completed(host, agent):
    await host.create_task("Second", "", depends_on=["1"])
    assert (await agent.call("TaskList"))["tasks"][1]["blockedBy"] == ["1"]
    assert "unfinished task 1" in (await agent.call("TaskClaim", id="2"))["error"]
    await host.complete_task("1", await host.claim_task("1", owner="other", lease=0))
    assert "claimId" in await agent.call("TaskClaim", id="2")


@pytest.mark.parametrize(
    ("tool", "arguments", "complaint"),
    [
        ("TaskGet", {}, "needs `id`"),
        ("TaskGet", {"id": True}, "needs `id`"),
        ("TaskGet", {"id": "01"}, "no task '01'"),
        ("TaskGet", {"id": "1 OR 1=1"}, "no task"),
        ("TaskClaim", {"id": 10**30}, "no task"),
        ("TaskUpdate", {"id": "1", "status": "done", "claimId": "x"}, "must be one of"),
        ("LoopDelete", {"id": "1"}, "your own worker"),
    ],
)
async def test_a_bad_call_is_refused_with_its_reason(agent, tool, arguments, complaint):
    assert complaint in (await agent.call(tool, **arguments))["error"]


async def test_bad_tasks_are_refused_and_nothing_is_stored(stage, host):
    for subject, description, earlier in [
        (" ", "d", []),
        ("s", "d" * (MAX_TEXT + 1), []),
        ("s", "\ud800", []),
        ("s", "d", ["1"]),
    ]:
        with pytest.raises(Refused):
            await host.create_task(subject, description, depends_on=earlier)
    assert stage.events == []
    assert await host.create_task("s", "d") == "1"
    with pytest.raises(Refused, match="lease"):
        await host.claim_task("1", owner="other", lease=float("nan"))


async def test_the_projection_holds_no_claim_id_wherever_the_agent_puts_it(stage, host, agent):
    claim = (await agent.call("TaskClaim", id="1"))["claimId"]
    encoded = base64.b64encode(claim.encode()).decode()
    await agent.say(f"I hold {claim}, or {encoded}")
    await stage.until(Concluded)
    shown = (await host.projection()).model_dump_json()
    assert "I hold" in shown
    assert claim not in shown
    assert encoded[:40] not in shown


def _race(path, owner, tasks, barrier, wins):
    backlog = Backlog(Journal(open_store(path, durable=True)), Clock(), lambda: None)
    for id in tasks:
        barrier.wait()
        with suppress(Refused):
            backlog.claim(id, owner)
            wins.put(id)
    wins.put(None)


@pytest.mark.filterwarnings("ignore:.*is multi-threaded")  # xdist's thread holds no lock that these use.
def test_two_processes_that_race_for_a_claim_get_one_winner(tmp_path):
    journal = Journal(open_store(tmp_path / "host.db", durable=False))
    tasks = [Backlog(journal, Clock(), lambda: None).create("s", "d", ()) for _ in range(100)]
    context = multiprocessing.get_context("fork")
    journal.close()
    barrier, wins = context.Barrier(2, timeout=30), context.Queue()
    racers = [
        context.Process(target=_race, args=(tmp_path / "host.db", name, tasks, barrier, wins))
        for name in "ab"
    ]
    for racer in racers:
        racer.start()
    won = [id for _ in racers for id in iter(lambda: wins.get(timeout=30), None)]
    for racer in racers:
        racer.join()
    assert sorted(won, key=int) == tasks


@given(st.lists(st.tuples(st.sampled_from(["claim", "completed", "pending", "wait"]), st.sampled_from("ab"))))
def test_claims_behave_as_a_simple_model_of_them_does(tmp_path_factory, moves):
    journal, clock = Journal(open_store(tmp_path_factory.mktemp("db") / "db", durable=False)), ManualClock()
    backlog = Backlog(journal, clock, lambda: None)
    backlog.create("s", "d", ())
    claims, holder, live, done = {}, None, False, False
    for move, who in moves:
        allowed = not done and (holder == who or (move == "claim" and not live))
        try:
            if move == "wait":
                clock.advance(LEASE)
                live = False
                continue
            if move == "claim":
                claims[who] = backlog.claim("1", who)
                holder, live = who, True
            else:
                backlog.update("1", move, claims.get(who, "none"))
                holder, live, done = None, False, move == "completed"
        except Refused:
            assert not allowed
        else:
            assert allowed
    journal.close()
