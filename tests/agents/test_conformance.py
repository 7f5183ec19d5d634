"""What every driver must do, shown on the real agents through the real host and endpoint."""

import asyncio
import sys
from pathlib import Path

import pytest

from support import driving
from support.driving import Rig, bash, drivers, held
from turnproof.agents.registry import driver_for
from turnproof.errors import Fault
from turnproof.fakes import FakeTool
from turnproof.host.mcp import ToolServer
from turnproof.settings import AgentSettings, McpServer
from turnproof.trace import (
    AgentReady,
    BackgroundChanged,
    DeliveryChanged,
    ModelRequested,
    ModelResponded,
    RunEnded,
    RunStarted,
    Said,
    Settled,
    StepStarted,
    TaskChanged,
    ToolCalled,
    ToolReturned,
)

pytestmark = pytest.mark.anyio
SPAWNED = ("pi", "claude", "codex", "acp")
EVERY = ("builtin", *SPAWNED)
VERSIONS = {"pi": "1.12.0", "claude": "2.1.361", "codex": "0.182.0", "acp": "1.19.6"}


def able(capability):
    return drivers(*(name for name in EVERY if capability in driver_for(name).capabilities))


@pytest.mark.parametrize(
    ("agent", "dialect"),
    [
        pytest.param(*agent.values, dialect, marks=agent.marks)
        for agent in drivers(*EVERY)
        for dialect in driver_for(*agent.values).dialects
    ],
)
async def test_work_is_reported_in_canonical_terms_and_in_order(tmp_path, agent, dialect):
    async with Rig(tmp_path) as rig:
        path = str(rig.workspace / "a.txt")
        script = [
            [{"say": "Starting\u2028now."}, {"write": {"path": path, "content": "one\n"}}],
            {"edit": {"path": path, "old": "one", "new": "two"}},
            bash("cat a.txt"),
            bash("echo no; exit 3"),
            bash("grep absent a.txt"),
            {"Nonesuch": {}},
            {"say": "Done."},
        ]
        ended = await rig.run(agent, script, dialect=dialect)
    assert (ended.outcome, ended.answer, ended.error) == ("completed", "Done.", None)
    calls, results = rig.seen(ToolCalled), rig.seen(ToolReturned)
    assert [call.tool for call in calls] == ["write", "edit", "bash", "bash", "bash", "Nonesuch"]
    assert calls[0].arguments == {"path": "a.txt", "content": "one\n"}
    assert calls[2].arguments["command"] == "cat a.txt"
    assert [result.ok for result in results] == [True, True, True, False, False, False]
    assert "two" in results[2].output
    ids = [call for response in rig.seen(ModelResponded) for call in response.calls]
    assert [call.call for call in calls] == [result.call for result in results] == ids
    order = [type(event) for event in rig.seen(StepStarted | Said | ToolCalled | ToolReturned)]
    step = [StepStarted, ToolCalled, ToolReturned]
    assert order == [StepStarted, Said, ToolCalled, ToolReturned, *step * 5, StepStarted, Said]
    assert rig.seen(Said)[0].text == "Starting\u2028now."
    if agent in VERSIONS:
        assert rig.seen(AgentReady)[0].version == VERSIONS[agent]


@pytest.mark.parametrize("agent", drivers(*EVERY))
async def test_the_hosts_tools_are_offered_and_no_others(tmp_path, agent):
    script = [
        {"TaskClaim": {"id": "9"}},
        {"TaskClaim": {"id": "1"}},
        {"TaskUpdate": {"id": "1", "status": "completed", "claimId": "{{ TaskClaim.claimId }}"}},
        {"say": "Done."},
    ]
    async with Rig(tmp_path) as rig:
        await rig.host.create_task("A task", "Do it")
        ended = await rig.run(agent, script, tools=("bash",), host_tools=("TaskClaim", "TaskUpdate"))
    assert ended.outcome == "completed", ended.error
    assert [call.tool for call in rig.seen(ToolCalled)] == ["TaskClaim", "TaskClaim", "TaskUpdate"]
    assert [result.ok for result in rig.seen(ToolReturned)] == [False, True, True]
    assert rig.seen(TaskChanged)[-1].status == "completed"
    # Codex cannot be made to leave these out.
    fixed = {"write_stdin", "list_mcp_resources", "list_mcp_resource_templates", "read_mcp_resource"}
    offered = set(rig.seen(ModelRequested)[0].tools) - (fixed if agent == "codex" else set())
    assert offered == {"bash", "TaskClaim", "TaskUpdate"}


@pytest.mark.parametrize("agent", drivers(*SPAWNED))
async def test_the_users_servers_variables_and_paths_reach_the_agent(tmp_path, agent, monkeypatch):
    monkeypatch.setenv("PASSED", "passed")
    monkeypatch.setenv("WITHHELD", "withheld")
    (tmp_path / "notes").write_text("granted")
    script = Path(driving.__file__).with_name("mcp_server.py")
    settings = AgentSettings(
        driver=agent,
        mcp_servers={"kit": McpServer(command=sys.executable, args=(str(script),), env={"WORD": "from-kit"})},
        env={"GIVEN": "given"},
        pass_env=("PASSED",),
        readable=(tmp_path / "notes",),
    )
    script = [
        {"Ping": {}},
        bash(f'echo "<$GIVEN $PASSED $WITHHELD $(cat {tmp_path}/notes)>"'),
        {"say": "Done."},
    ]
    async with Rig(tmp_path) as rig:
        ended = await rig.run(settings, script, tools=("bash", "Ping"))
    assert ended.outcome == "completed", ended.error
    assert [call.tool for call in rig.seen(ToolCalled)] == ["Ping", "bash"]
    pong, shell = rig.seen(ToolReturned)
    assert "pong from-kit" in pong.output
    assert "<given passed  granted>" in shell.output
    assert "Hidden" not in rig.seen(ModelRequested)[0].tools


@pytest.mark.parametrize("agent", drivers(*EVERY))
async def test_two_threads_run_at_once_and_each_keeps_its_own_history(tmp_path, agent):
    def script(mine, theirs):
        return [
            {"when": "Recall", "steps": [{"say": "{{ all_seen('word-[a-z]+') | unique | join }}"}]},
            {"steps": [bash(f"touch {mine}; {held(theirs)}"), {"say": "Met."}]},
        ]

    async with Rig(tmp_path) as rig:
        threads = [await rig.launch(agent, script(*pair), f"word-{pair[0]}") for pair in ("ab", "ba")]
        await rig.until(Settled, 2)
        for thread in threads:
            await rig.host.send(thread, "Recall it.")
        answers = [(await rig.until(RunEnded, thread=thread, run=2)).answer for thread in threads]
    assert answers == ["word-a", "word-b"]


@pytest.mark.parametrize("agent", drivers(*EVERY))
@pytest.mark.parametrize("cause", ["auth", "provider"])
async def test_a_failed_model_request_fails_the_run_with_its_cause(tmp_path, agent, cause):
    async def refuse(_):
        raise Fault(cause, "The provider answered 401." if cause == "auth" else "The provider is down.")

    async with Rig(tmp_path, before=refuse) as rig:
        ended = await rig.run(agent, [{"say": "Never."}])
    assert (ended.outcome, ended.cause) == ("failed", cause), ended.error
    assert not rig.seen(Said)


@pytest.mark.parametrize("agent", drivers(*EVERY))
async def test_a_kill_fails_the_run_and_ends_its_command(tmp_path, agent):
    async with Rig(tmp_path) as rig:
        thread = await rig.launch(agent, [bash(held("never"))])
        await rig.until(ToolCalled)
        await rig.host.kill_agent(thread)
        ended = await rig.until(RunEnded)
    assert (ended.outcome, ended.cause) == ("failed", "agent")


@pytest.mark.parametrize("agent", able("resume"))
async def test_a_killed_agent_resumes_with_its_history(tmp_path, agent):
    script = [
        {"when": "Recall", "steps": [{"Nonesuch": {}}, {"say": "{{ seen('word-[a-z]+') }}"}]},
        {"steps": [bash("sleep 0.5"), bash(held("never"))]},
    ]
    async with Rig(tmp_path) as rig:
        thread = await rig.launch(agent, script, "Keep word-kept.")
        await rig.until(ToolCalled, 2)
        await rig.host.kill_agent(thread)
        await rig.until(RunEnded)
        await rig.host.send(thread, "Recall it.")
        ended = await rig.until(RunEnded, run=2)
    assert (ended.outcome, ended.answer, ended.error) == ("completed", "word-kept", None)
    assert [call.tool for call in rig.seen(ToolCalled)] == ["bash", "bash", "Nonesuch"]


@pytest.mark.parametrize("agent", able("resume"))
@pytest.mark.parametrize("moment", [AgentReady, ModelRequested])
async def test_an_agent_that_had_saved_nothing_resumes(tmp_path, agent, moment):
    killed = asyncio.Event()
    async with Rig(tmp_path, before=lambda _: killed.wait()) as rig:
        thread = await rig.launch(agent, [{"say": "Here."}])
        await rig.until(moment)
        await rig.host.kill_agent(thread)
        assert (await rig.until(RunEnded)).outcome == "failed"
        killed.set()
        await rig.host.send(thread, "Again.")
        ended = await rig.until(RunEnded, run=2)
    assert (ended.outcome, ended.answer, ended.error) == ("completed", "Here.", None)


def delegating(*then):
    return [
        {"when": "Be the child", "steps": [bash(held("child")), {"say": "child-result"}]},
        {
            "when": "task_status",
            "steps": [{"task_status": {"id": "2"}}, {"say": "{{ seen('child-result') }}"}],
        },
        {"steps": [{"delegate_task": {"prompt": "Be the child."}}, *then]},
    ]


@pytest.mark.parametrize("agent", able("steer"))
async def test_a_steer_during_a_command_joins_the_run(tmp_path, agent):
    async with Rig(tmp_path) as rig:
        script = delegating(bash(held("parent")), {"say": "Not told."})
        await rig.launch(agent, script, host_tools=("delegate_task", "task_status"))
        await rig.until(ToolCalled, thread="1", tool="bash")
        rig.release("child")
        await rig.until(DeliveryChanged, state="delivered")
        rig.release("parent")
        await rig.until(Settled)
    assert [ended.answer for ended in rig.seen(RunEnded, thread="1")] == ["child-result"]


@pytest.mark.parametrize("agent", able("steer"))
async def test_a_steer_during_the_last_response_is_not_lost(tmp_path, agent):
    async def hold_the_last_response(request):
        if request.thread == "1" and len(rig.seen(ModelRequested, thread="1")) == 2:
            rig.release("child")
            await rig.until(DeliveryChanged, state="delivered")

    async with Rig(tmp_path, before=hold_the_last_response) as rig:
        await rig.run(agent, delegating({"say": "Not told."}), host_tools=("delegate_task", "task_status"))
    assert [ended.answer for ended in rig.seen(RunEnded, thread="1")] == ["child-result"]


@pytest.mark.parametrize("agent", drivers("pi", "claude", "codex"))
async def test_a_steer_that_races_the_end_of_a_run_is_seen_or_refused(tmp_path, agent):
    async with Rig(tmp_path) as rig:
        driver = await rig.start(agent, [{"say": "Done."}])
        for turn in range(40):
            responses = len(rig.seen(ModelResponded))
            run = asyncio.create_task(driver.run("Go.", lambda: None))
            await rig.until(ModelResponded, responses + 1)
            await asyncio.sleep(turn**2 / 20_000)  # The delay is what varies.
            steered = await driver.steer(f"steer-{turn}-")
            await run
            assert steered == any(
                f"steer-{turn}-" in text for e in rig.seen(ModelRequested) for text in e.prompts
            )
        assert not await driver.steer("Too late.")
    assert not rig.seen(driving.Woken)


WOKEN = {"when": "<task-id>", "steps": [{"say": "Woken."}]}


def in_background(name):
    return bash(f"{held(name)}; echo finished-{name}", background=True)


@pytest.mark.parametrize("agent", able("background"))
async def test_a_background_command_wakes_an_idle_agent_before_the_thread_settles(tmp_path, agent):
    async with Rig(tmp_path) as rig:
        await rig.launch(agent, [WOKEN, {"steps": [in_background("gate"), {"say": "Waiting."}]}])
        await rig.until(RunEnded)
        assert len(rig.seen(BackgroundChanged)[-1].running) == 1
        rig.release("gate")
        await rig.until(Settled)
    assert [run.trigger for run in rig.seen(RunStarted)] == ["prompt", "background"]
    assert [run.answer for run in rig.seen(RunEnded)] == ["Waiting.", "Woken."]
    assert rig.seen(BackgroundChanged)[-1].running == ()


@pytest.mark.parametrize("agent", able("background"))
@pytest.mark.parametrize("when", ["command", "last response", "idle"])
async def test_background_commands_that_end_together_are_all_heard_of(tmp_path, agent, when):
    async def end_them():
        rig.release("gate")
        await rig.until(BackgroundChanged, running=())

    async def before(_):
        if when == "last response" and len(rig.seen(ModelRequested)) == 3:
            await end_them()

    steps = [[in_background("gate")] * 3, bash(held("foreground")), {"say": "Waiting."}]
    async with Rig(tmp_path, before=before) as rig:
        await rig.launch(agent, [WOKEN, {"steps": steps}])
        await rig.until(ToolCalled, 4)
        tasks = rig.seen(BackgroundChanged)[-1].running
        if when == "command":
            await end_them()
        rig.release("foreground")
        if when == "idle":
            await rig.until(RunEnded)
            await end_them()
        await rig.until(Settled)
        requests = rig.seen(ModelRequested)
    assert {run.outcome for run in rig.seen(RunEnded)} == {"completed"}
    assert when != "command" or len(rig.seen(RunEnded)) == 1
    told = " ".join(text for request in requests[2:] for text in (*request.prompts, *request.results))
    assert len(tasks) == 3
    assert all(task in told for task in tasks)


@pytest.mark.parametrize("agent", able("background"))
async def test_an_agent_that_is_killed_with_a_background_command_resumes(tmp_path, agent):
    script = [
        {"when": "Again", "steps": [{"say": "Back."}]},
        {"steps": [in_background("never"), bash("sleep 0.5")]},
    ]
    async with Rig(tmp_path) as rig:
        thread = await rig.launch(agent, script)
        await rig.until(RunEnded)
        await rig.host.kill_agent(thread)
        await rig.until(Settled)
        await rig.host.send(thread, "Again.")
        await rig.until(Settled, 2)
    assert rig.seen(RunEnded)[-1].answer == "Back."


@pytest.mark.parametrize("agent", drivers(*SPAWNED))
async def test_a_call_whose_connection_to_the_host_is_lost_is_not_blamed_on_the_model(
    tmp_path, agent, monkeypatch
):
    answer = ToolServer._answer

    async def drop_calls(self, handle, scope, receive, send):
        async def received():
            message = await receive()
            if b"tools/call" in message.get("body", b""):
                send.__self__.transport.close()
                await asyncio.Future()
            return message

        await answer(self, handle, scope, received, send)

    monkeypatch.setattr(ToolServer, "_answer", drop_calls)
    async with Rig(tmp_path) as rig:
        ended = await rig.run(agent, [{"TaskList": {}}, {"say": "Done."}], host_tools=("TaskList",))
    assert (ended.outcome, ended.cause) == ("failed", "harness")
    assert "The host did not answer the call of TaskList" in ended.error


@pytest.mark.agents
async def test_a_fake_tool_may_play_a_lost_connection(tmp_path):
    fakes = {"look": FakeTool(description="Looks.", results=[{"output": "fetch failed", "ok": False}])}
    async with Rig(tmp_path) as rig:
        ended = await rig.run("pi", [{"look": {}}, {"say": "Done."}], host_tools=("look",), fake_tools=fakes)
    assert ended.outcome == "completed"
    assert [(result.ok, result.output) for result in rig.seen(ToolReturned)] == [(False, "fetch failed")]
