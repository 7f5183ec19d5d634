import asyncio
import re
from pathlib import Path

import pytest

from support.sandboxes import Fifo, alive, sandbox_in
from turnproof.agents.builtin.agent import Builtin
from turnproof.agents.builtin.memory import ConversationFile
from turnproof.agents.driver import Launch, Session, ToolResult
from turnproof.errors import Fault
from turnproof.models.conversation import Message, Reply, Route, Tool, ToolCall
from turnproof.redaction.mask import NO_MASK
from turnproof.settings import AgentSettings
from turnproof.trace import Noted

pytestmark = pytest.mark.anyio

ROUTE = Route(url="", token="token", dialect="chat", model="m")


def calling(*calls, text=""):
    return Message("assistant", text, tuple(ToolCall(f"c{n}", *call) for n, call in enumerate(calls)))


def saying(text):
    return Message("assistant", text)


class Bench:
    """The host and the model of one thread. A reply may be a coroutine function, which runs mid-request."""

    offered = (Tool("TaskList", "", {}),)

    def __init__(self, sandbox, logs):
        self.sandbox, self.logs = sandbox, logs
        self.events, self.requests, self.replies = [], [], []
        self.roster = asyncio.Queue()

    async def start(self, *replies, resumed=False, **launch):
        self.replies += replies
        launch = {"agent": AgentSettings(driver="builtin"), "model": ROUTE} | launch
        launch = Launch(policy=self.sandbox.policy, logs=self.logs, **launch)
        self.agent = Builtin(
            Session("1", launch, self.sandbox, self, lambda _: self, self.emit, self.wake, resumed)
        )
        await self.agent.start()

    async def run(self, text="go"):
        return await self.agent.run(text, lambda: self.emit(Noted(text="accepted")))

    async def complete(self, request):
        self.requests.append(request)
        reply = self.replies.pop(0)
        return Reply(await reply() if callable(reply) else reply)

    async def call(self, name, arguments):
        return ToolResult(True, "[]")

    def emit(self, event):
        self.events.append(event)
        if event.event == "background-changed" and not event.running:
            self.roster.put_nowait(None)

    def wake(self):
        self.emit(Noted(text="wake"))

    def kinds(self):
        return [event.text if event.event == "noted" else event.event for event in self.events]

    def results(self):
        return [(event.ok, event.output) for event in self.events if event.event == "tool-returned"]

    def last_seen(self):
        return self.requests[-1].messages[-1]


@pytest.fixture
async def bench(tmp_path):
    async with sandbox_in(tmp_path) as sandbox:
        bench = Bench(sandbox, tmp_path / "logs")
        yield bench
        await bench.agent.close()


async def test_a_step_says_its_text_and_then_runs_its_calls_in_order(bench):
    write, cat = ("write", {"path": "a", "content": "1"}), ("bash", {"command": "cat a; exit 7"})
    await bench.start(
        calling(write, cat, text="Now."), calling(("TaskList", {}), text=" \n"), saying("Done.")
    )
    assert await bench.run() == "Done."
    call = ["tool-called", "tool-returned"]
    step = "step-started"
    assert bench.kinds() == ["agent-ready", "accepted", step, "said", *call, *call, step, *call, step, "said"]
    assert bench.results()[1:] == [(False, "1\nExit code 7"), (True, "[]")]
    assert bench.requests[1].messages[-1] == Message("tool", "1\nExit code 7", call="c1", failed=True)
    assert bench.events[0].protections == bench.sandbox.protections


@pytest.mark.parametrize(
    ("name", "arguments", "complaint"),
    [
        ("LoopDelete", {}, "no tool 'LoopDelete'"),
        ("write", {"path": "a", "content": ""}, "no tool 'write'"),
        ("TaskList", "{broken", "JSON object"),
        ("bash", {}, "`command` to be a string"),
        ("bash", {"command": "true", "timeout": True}, "`timeout` to be a number"),
        ("bash", {"command": "true", "timeout": -1}, "positive"),
        ("bash", {"command": "sleep 600", "timeout": 0.01, "background": None, "why": "x"}, "Timed out"),
        ("read", {"path": "absent"}, "No such file"),
        ("read", {"path": "/proc/self/environ"}, "outside the sandbox"),
    ],
)
async def test_a_bad_call_is_an_attempt_that_fails(bench, name, arguments, complaint):
    await bench.start(calling((name, arguments)), saying("Oh."), tools=("bash", "read"))
    await bench.run()
    [(ok, output)] = bench.results()
    assert not ok and complaint in output
    assert [event.tool for event in bench.events if event.event == "tool-called"] == [name]
    assert [tool.name for tool in bench.requests[0].tools] == ["bash", "read", "TaskList"]


async def test_only_a_wholly_empty_run_is_the_providers_fault(bench):
    await bench.start(saying(" "), calling(("TaskList", {})), saying(""))
    with pytest.raises(Fault) as raised:
        await bench.run()
    assert raised.value.cause == "provider"
    assert await bench.run() == ""
    assert [message.role for message in bench.requests[1].messages] == ["user", "user"]


@pytest.mark.parametrize(
    "launch",
    [
        {"tools": ("search",)},
        {"agent": AgentSettings(driver="builtin", extensions=(Path("a.ts"),))},
        {"agent": AgentSettings(driver="builtin", ready={"tools": ["TaskList"]})},
    ],
)
async def test_what_it_cannot_do_is_unsupported(bench, launch):
    with pytest.raises(Fault) as raised:
        await bench.start(**launch)
    assert raised.value.cause == "unsupported"


async def test_a_run_does_not_end_while_steered_text_is_unseen(bench):
    async def steered_meanwhile():
        assert await bench.agent.steer("News.")
        return saying("Bye.")

    await bench.start(steered_meanwhile, saying("Seen."))
    assert await bench.run() == "Seen."
    assert bench.last_seen() == Message("user", "News.")
    assert not await bench.agent.steer("Too late.")


async def test_a_background_command_wakes_an_idle_agent_before_the_roster_empties(bench):
    fifo = Fifo(bench.sandbox)
    command = {"command": "read <fifo; echo the-value; exit 3", "background": True}
    await bench.start(calling(("bash", command)), saying("Waiting."), saying("Told."))
    await bench.run()
    fifo.release()
    await bench.roster.get()
    assert bench.kinds()[-2:] == ["wake", "background-changed"]
    assert await bench.run(None) == "Told."
    notice = bench.last_seen().text
    assert notice.startswith("<task-notification>") and "exit code 3" in notice and "the-value" not in notice
    path = re.search("<output-file>(.*)</output-file>", notice)[1]
    assert Path(path).read_text() == "the-value\n" and path in bench.results()[0][1]
    assert await bench.run(None) == ""


async def test_a_background_command_that_ends_during_a_run_wakes_nobody(bench):
    async def once_it_has_ended():
        await bench.roster.get()
        return saying("Waiting.")

    await bench.start(
        calling(("bash", {"command": "true", "background": True})), once_it_has_ended, saying("Told.")
    )
    assert await bench.run() == "Told."
    assert "<status>completed</status>" in bench.last_seen().text
    assert "wake" not in bench.kinds()


async def test_closing_ends_background_commands_with_no_late_wake(bench):
    fifo = Fifo(bench.sandbox)
    await bench.start(
        calling(("bash", {"command": "echo $$ >fifo; sleep 600", "background": True})), saying(".")
    )
    await bench.run()
    [pid] = await fifo.hear()
    await bench.agent.close()
    assert not alive(pid)
    assert bench.events[-1].running == () and "wake" not in bench.kinds()


async def test_a_killed_run_is_a_fault_and_resumes_with_its_calls_answered(bench):
    fifo = Fifo(bench.sandbox)
    await bench.start(
        calling(("TaskList", {}), ("bash", {"command": "echo $$ >fifo; sleep 600"}), ("TaskList", {}))
    )
    run = asyncio.create_task(bench.run())
    [pid] = await fifo.hear()
    await bench.agent.kill()
    with pytest.raises(Fault) as raised:
        await run
    assert raised.value.cause == "agent" and not alive(pid)
    await bench.agent.close()

    await bench.start(saying("Back."), resumed=True)
    assert await bench.run("again") == "Back."
    seen = [
        (message.call or message.text, "interrupted" in message.text)
        for message in bench.requests[-1].messages
    ]
    assert seen == [("go", False), ("", False), ("c0", False), ("c1", True), ("c2", True), ("again", False)]


def test_history_survives_a_cut_at_any_byte(tmp_path):
    path = tmp_path / "history"
    messages = [
        Message("user", "é\u2028\n"),
        Message("assistant", calls=(ToolCall("c", "x", "{"),), native=[{"a": 1}]),
    ]
    history = ConversationFile(path, NO_MASK, resume=False)
    for message in messages:
        history.add(message)
    history.close()
    whole = path.read_bytes()
    for cut in range(len(whole) + 1):
        path.write_bytes(whole[:cut])
        history = ConversationFile(path, NO_MASK, resume=True)
        history.add(Message("user", "next"))
        history.close()
        again = ConversationFile(path, NO_MASK, resume=True)
        again.close()
        assert again.messages == [*messages[: max(0, whole[:cut].count(b"\n") - 1)], Message("user", "next")]


@pytest.mark.parametrize(
    ("text", "complaint"), [('{"format": 2}\n', "Upgrade"), ('{"format": 1}\n?\n', "damaged")]
)
def test_a_history_that_cannot_be_read_is_refused(tmp_path, text, complaint):
    (tmp_path / "history").write_text(text)
    with pytest.raises(Fault, match=complaint):
        ConversationFile(tmp_path / "history", NO_MASK, resume=True)


async def test_its_answer_is_what_it_said_in_the_last_step(bench):
    await bench.start(calling(("TaskList", {}), text="Done, I expect."), saying(""))
    assert await bench.run() == ""
