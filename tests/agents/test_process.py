"""What goes wrong with any agent in a process, shown on fake ones."""

import asyncio
import os

import pytest

from support.driving import Rig, fake
from support.sandboxes import alive
from turnproof.agents.driver import Login
from turnproof.agents.process import driver as spawned
from turnproof.agents.process import lines
from turnproof.agents.process.config import ConfigFolder
from turnproof.errors import Fault
from turnproof.settings import AgentSettings, McpServer, Readiness
from turnproof.trace import AgentReady, Noted, Said

pytestmark = pytest.mark.anyio
every_wire = pytest.mark.parametrize("driver", ["pi", "claude", "codex", "acp"])


async def failure(tmp_path, agent, **options):
    async with Rig(tmp_path) as rig:
        ended = await rig.run(agent, **options)
    assert ended.outcome == "failed"
    return ended.cause, ended.error


@every_wire
async def test_an_agent_that_exits_at_once_is_an_error_with_its_stderr(tmp_path, driver):
    cause, error = await failure(
        tmp_path, fake(driver, start="print('bad flag', file=sys.stderr); sys.exit(2)")
    )
    assert cause == "agent"
    assert "exited with code 2" in error
    assert error.endswith("bad flag")


@every_wire
async def test_a_run_with_no_call_and_no_text_is_an_error(tmp_path, driver):
    code = "print('quota', file=sys.stderr, flush=True); text(' \\n'); end(prompt)"
    cause, error = await failure(tmp_path, fake(driver, code))
    assert cause == "agent"
    assert "no tool call and no text" in error
    assert (tmp_path / "logs/thread-1.stderr.log").read_text() == "quota\n"


@every_wire
async def test_an_exit_with_code_0_in_the_middle_of_a_run_is_an_error(tmp_path, driver):
    cause, error = await failure(tmp_path, fake(driver, "text('Nearly.'); sys.exit(0)"))
    assert cause == "agent"
    assert "exited with code 0" in error


@pytest.mark.parametrize("start", ["import signal; signal.pause()", "sys.stdin.read()"])
async def test_an_agent_that_never_greets_meets_the_start_up_deadline(tmp_path, start):
    cause, error = await failure(tmp_path, fake("pi", start=start, ready=Readiness(timeout=0.2)))
    assert cause == "agent"
    assert "not ready in 0.2 s" in error


async def test_a_stream_that_stops_after_a_tool_result_names_its_last_line(tmp_path, monkeypatch):
    code = """
    say({'type': 'tool_execution_start', 'toolCallId': 'c', 'toolName': 'bash', 'args': {}})
    say({'type': 'tool_execution_end', 'toolCallId': 'c', 'isError': False, 'result': {'content': []}})
    """
    async with Rig(tmp_path) as rig:
        driver = await rig.start(fake("pi", code))
        with pytest.raises(Fault, match=r"silent for 0.2 s after .*tool_execution_end") as raised:
            await driver.run("Go.", lambda: monkeypatch.setattr(spawned, "SILENCE", 0.2))
    assert raised.value.cause == "agent"


async def test_an_agent_that_lingers_is_killed_and_its_result_stands(tmp_path, monkeypatch):
    monkeypatch.setattr(lines, "GRACE", 0.2)
    async with Rig(tmp_path) as rig:
        ended = await rig.run(fake("pi", "text(str(os.getpid())); end(prompt); import time; time.sleep(600)"))
    assert ended.outcome == "completed"
    assert not alive(int(ended.answer))
    assert "was killed" in rig.seen(Noted)[0].text


async def test_grandchildren_that_hold_the_pipes_delay_nothing_and_are_ended(tmp_path):
    code = """
    from subprocess import Popen
    text(' '.join(str(Popen(['sleep', '600'], start_new_session=new).pid) for new in (False, True)))
    os._exit(1)
    """
    async with Rig(tmp_path) as rig:
        ended = await rig.run(fake("pi", code))
    assert "exited with code 1" in ended.error
    assert not any(alive(int(pid)) for pid in rig.seen(Said)[0].text.split())
    assert "2 stray" in rig.seen(Noted)[0].text


async def test_a_large_line_and_a_large_stderr_are_read_and_the_logs_stay_bounded(tmp_path, monkeypatch):
    monkeypatch.setattr("turnproof.agents.process.log.MAX_LOG", 100_000)
    async with Rig(tmp_path) as rig:
        driver = await rig.start(
            fake("pi", "sys.stderr.write('e' * 10**6); text('x' * 5 * 10**6); end(prompt)")
        )
        assert await driver.run("Go.", lambda: None) == "x" * 5 * 10**6
    for log in (rig.logs / "thread-1.wire.log", rig.logs / "thread-1.stderr.log"):
        assert log.stat().st_size < 101_000
        assert log.read_text().endswith("[cut: this log is full]\n")


async def test_a_line_above_the_cap_is_an_error_and_never_a_dropped_event(tmp_path, monkeypatch):
    monkeypatch.setattr(lines, "MAX_LINE", 1 << 20)
    cause, error = await failure(tmp_path, fake("pi", "text('x' * 2**21); text('Done.'); end(prompt)"))
    assert cause == "agent"
    assert "more than 1 MiB" in error


async def test_only_a_line_feed_ends_a_line_however_the_bytes_are_split(tmp_path):
    code = """
    import time
    def bytewise(data):
        for byte in data:
            os.write(1, bytes([byte]))
            time.sleep(0.0002)
    text.__globals__['write'] = bytewise
    text('a\\u2028b\\u2029c\\x85\\U0001f600')
    end(prompt)
    """
    async with Rig(tmp_path) as rig:
        await rig.run(fake("pi", code))
    assert [said.text for said in rig.seen(Said)] == ["a\u2028b\u2029c\x85\U0001f600"]


@pytest.mark.parametrize(
    "line", [b"Segmentation fault", b"[1]", b'{"type":"tool_execution_end"}', b"[" * 9999]
)
async def test_a_broken_line_is_an_error_that_quotes_it(tmp_path, line):
    cause, error = await failure(tmp_path, fake("pi", f"text('Hi.'); write({line!r} + b'\\n'); end(prompt)"))
    assert cause == "agent"
    assert "broke its protocol" in error
    assert line[:20].decode() in error


@pytest.mark.parametrize("driver", ["pi", "claude", "codex"])
async def test_another_model_than_the_one_named_is_refused_before_the_prompt(tmp_path, driver):
    cause, error = await failure(tmp_path, fake(driver, env={"FAKE_MODEL": "scripted-mini"}))
    assert cause == "agent"
    assert "'scripted-mini' in place of 'scripted'" in error
    assert "Go." not in (tmp_path / "logs/thread-1.wire.log").read_text()


@pytest.mark.parametrize("driver", ["pi", "claude", "codex"])
async def test_a_tool_that_never_appears_is_named(tmp_path, driver):
    agent = fake(driver, ready=Readiness(timeout=4 if driver == "pi" else 60))
    cause, error = await failure(tmp_path, agent, tools=("bash", "TaskList"))
    assert cause == "agent"
    assert "lacks the tool TaskList" in error


@pytest.mark.parametrize(
    ("agent", "options", "named"),
    [
        (fake("codex", extensions=(__file__,)), {}, "extensions"),
        (fake("codex", ready=Readiness(command="tasks")), {}, "ready.command"),
        (fake("codex"), {"tools": ("read",)}, "Add bash"),
        (fake("codex"), {"dialect": "chat"}, "speaks chat"),
        (fake("codex"), {"model": Login(model="openai/m")}, "--use-login"),
        (fake("acp", extensions=(__file__,)), {}, "extensions"),
        (fake("acp", ready=Readiness(tools=("Ping",))), {}, "ready.tools"),
        (fake("acp"), {"tools": ("bash",)}, "tools"),
        (fake("pi", mcp_servers={"turnproof": McpServer(command="true")}), {}, "mcp_servers.turnproof"),
    ],
)
async def test_what_a_driver_cannot_honour_is_refused(tmp_path, agent, options, named):
    cause, error = await failure(tmp_path, agent, **options)
    assert cause == "unsupported"
    assert named in error


@pytest.mark.parametrize(
    "agent",
    [
        AgentSettings(driver="pi", command="absent"),
        fake("pi", extensions=("absent.mjs",)),
        fake("pi", mcp_servers={"kit": McpServer(command="absent")}),
    ],
)
async def test_a_missing_program_or_extension_is_named(tmp_path, agent):
    cause, error = await failure(tmp_path, agent)
    assert cause == "agent"
    assert "absent" in error


async def test_a_cancelled_start_leaves_no_process(tmp_path):
    async with Rig(tmp_path) as rig:
        fifo = rig.workspace / "pid"
        os.mkfifo(fifo)
        start = "open('pid', 'w').write(str(os.getpid())); import signal; signal.pause()"
        starting = asyncio.create_task(rig.start(fake("pi", start=start)))
        pid = int(await asyncio.to_thread(fifo.read_text))
        starting.cancel()
        await asyncio.wait([starting])
        assert not alive(pid)
    assert not rig.seen(AgentReady)


def test_configuration_never_goes_through_a_link_that_an_agent_left(tmp_path):
    outside, inside = tmp_path / "outside", tmp_path / "inside"
    outside.mkdir()
    inside.mkdir()
    (outside / "file").write_text("precious")
    (inside / "file").symlink_to(outside / "file")
    (tmp_path / "link").symlink_to(outside)
    own, linked = (ConfigFolder(folder, folder) for folder in (inside, tmp_path / "link"))
    assert own.read("file") == linked.read("file") == ""
    assert own.write("file", "new").read_text() == "new"
    with pytest.raises(Fault, match="cannot be written"):
        linked.write("file", "new")
    linked.remove("file")
    assert (outside / "file").read_text() == "precious"
