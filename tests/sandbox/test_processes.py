import asyncio
import os
import signal
import subprocess
import sys
import tracemalloc

import psutil
import pytest

from support.sandboxes import Fifo, alive, running, sandbox_in, wait_until_gone
from turnproof.errors import Fault
from turnproof.sandbox.launcher import children
from turnproof.sandbox.protocol import ShellResult

pytestmark = [
    pytest.mark.slow,
    pytest.mark.anyio,
    pytest.mark.skipif(not children.ADOPTS, reason="Needs Linux"),
]

STRAYS = "sleep 600 & echo $!; setsid sleep 600 & echo $!; (setsid sleep 600 >/dev/null & echo $!)"
RUNNER = """
import asyncio, sys
from pathlib import Path
from turnproof.sandbox.factory import open_sandbox
from turnproof.sandbox.policy import Policy, create_folders
{setup}
async def main():
    policy = Policy(root=Path(sys.argv[1]))
    create_folders(policy)
    sandbox = open_sandbox(policy)
    agent = await sandbox.spawn(["bash", "-c", f"{{sys.argv[2]}}; echo .; wait"])
    print(*(await agent.stdout.readuntil(b".")).decode().split()[:-1], flush=True)
    sys.stdin.readline()
    await sandbox.close()
asyncio.run(main())
"""


def runner(folder, command=STRAYS, setup=""):
    """Another turnproof process. It prints the command's output, then waits."""
    return [sys.executable, "-c", RUNNER.format(setup=setup), str(folder / "inner"), command]


@pytest.fixture
async def sandbox(tmp_path, isolation):
    async with sandbox_in(tmp_path) as sandbox:
        yield sandbox


async def test_a_shell_has_no_input_and_one_output(sandbox):
    assert await sandbox.shell("cat; echo a; echo b >&2; echo c >/dev/stdout; exit 3") == ShellResult(
        3, "a\nb\nc\n"
    )


async def test_a_shell_inherits_no_descriptor_and_ignores_no_signal(sandbox):
    await sandbox.spawn(["cat"])
    finished = await sandbox.shell("ls /proc/$$/fd; yes | head -1; echo ${PIPESTATUS[0]}; kill -9 $$")
    assert finished == ShellResult(137, "0\n1\n2\ny\n141\n")


@pytest.mark.parametrize("command", ["echo \0", "#" * 3_000_000], ids=["nul", "huge"])
async def test_a_command_that_cannot_be_run_fails_by_itself(sandbox, command):
    finished = await sandbox.shell(command)
    assert (finished.exit_code, "cannot run" in finished.output) == (126, True)
    assert (await sandbox.shell("echo é")).output == "é\n"


async def test_a_process_has_streams_and_takes_signals(sandbox):
    process = await sandbox.spawn(["bash", "-c", "echo $$ $WORD >&2; exec cat"], env={"WORD": "here"})
    process.stdin.write(b"hello\n")
    assert await process.stdout.readline() == b"hello\n"
    assert await process.stderr.readline() == f"{process.pid} here\n".encode()
    process.signal(signal.SIGTERM)
    assert await process.wait() == await process.wait() == -signal.SIGTERM


async def test_a_missing_program_is_the_agents_fault(sandbox):
    with pytest.raises(Fault, match="no-such-program") as raised:
        await sandbox.spawn(["no-such-program"])
    assert raised.value.cause == "agent"


@pytest.mark.parametrize("confined", [True, False])
async def test_strays_that_hold_the_pipe_delay_nothing_and_end_at_close(tmp_path, confined):
    async with sandbox_in(tmp_path, confined=confined) as sandbox:
        pids = (await sandbox.shell(STRAYS)).output.split()
        assert [alive(pid, confined) for pid in pids] == [True] * 3
        assert await sandbox.close() == 3
        assert not any(alive(pid, confined) for pid in pids)
        assert await sandbox.shell("echo again") == ShellResult(0, "again\n")
        assert await sandbox.close() == 0


async def test_a_background_child_may_keep_writing(sandbox):
    fifo = Fifo(sandbox)
    await sandbox.shell("(head -c 1000000 /dev/zero && echo survived >fifo) &")
    assert await fifo.hear() == ["survived"]


async def test_a_stray_that_changes_its_tag_still_ends(sandbox):
    pid = (await sandbox.shell("ulimit -x 5; setsid sleep 600 & echo $!")).output
    await sandbox.end_processes()
    assert not alive(pid)


async def test_closing_one_of_many_sandboxes_ends_only_its_own(tmp_path):
    sandboxes = [sandbox_in(tmp_path, str(n)) for n in range(64)]
    stray = "read < <(exec setsid bash -c 'echo; sleep 600; :' stray-{})"
    await asyncio.gather(*(each.shell(stray.format(n)) for n, each in enumerate(sandboxes)))
    assert all(await asyncio.gather(*(each.close() for each in sandboxes[::2])))
    assert [len(running(f"stray-{n}")) > 0 for n in range(64)] == [False, True] * 32
    assert [*map(bool, await asyncio.gather(*(each.close() for each in sandboxes)))] == [False, True] * 32


async def test_a_timeout_ends_that_command_alone(sandbox):
    earlier = (await sandbox.shell("sleep 600 & echo $!")).output
    finished = await sandbox.shell(f"{STRAYS}; wait", timeout=1)
    assert (finished.exit_code, finished.timed_out) == (124, True)
    assert [*map(alive, finished.output.split())] == [False] * 3
    assert alive(earlier)


async def test_cancelling_a_shell_ends_its_processes(sandbox):
    fifo = Fifo(sandbox)
    shell = asyncio.create_task(sandbox.shell("setsid sleep 600 & echo $$ $! >fifo; wait"))
    pids = await fifo.hear()
    shell.cancel()
    await asyncio.wait([shell])
    assert [*map(alive, pids)] == [False, False]


async def test_a_start_cancelled_at_any_point_leaves_no_process_or_descriptor(sandbox):
    await sandbox.close()
    before = psutil.Process().num_fds()
    for turns in range(16):
        for start in (sandbox.spawn(["sleep", "600"]), sandbox.shell("sleep 600")):
            task = asyncio.create_task(start)
            for _ in range(turns):
                await asyncio.sleep(0)
            task.cancel()
            await asyncio.wait([task])
    await sandbox.close()
    await asyncio.sleep(0)  # A transport closes its pipe on the loop's next turn.
    assert (psutil.Process().num_fds(), running("600")) == (before, [])


async def test_200_mb_of_output_keeps_both_ends_in_little_memory(sandbox):
    tracemalloc.start()
    finished = await sandbox.shell("echo first; yes 'a line' | head -c 200000000; echo ' last'")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert finished.output.startswith("first\n") and finished.output.endswith(" last\n")
    assert "characters cut" in finished.output and len(finished.output) < 40_000
    assert peak < 5_000_000


def test_a_sandbox_outlives_an_event_loop(tmp_path):
    sandbox = sandbox_in(tmp_path)
    pid = asyncio.run(sandbox.shell("sleep 600 & echo $!")).output
    assert asyncio.run(sandbox.close()) == 1
    assert not alive(pid)


def test_killing_turnproof_ends_its_launcher_and_all_under_it(tmp_path):
    with subprocess.Popen(runner(tmp_path), stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        launcher, *under = psutil.Process(process.pid).children(recursive=True)
        assert len(under) >= 4
        assert os.getsid(launcher.pid) != os.getsid(process.pid), "Ctrl-C would reach the launcher"
        process.kill()
    for descendant in (launcher, *under):
        wait_until_gone(descendant.pid)


@pytest.mark.parametrize("crash", [True, False])
async def test_launchers_nest(tmp_path, crash):
    async with sandbox_in(tmp_path, "server", confined=False) as outer:
        server = await outer.spawn(runner(tmp_path))
        await server.stdout.readline()
        under = psutil.Process(server.pid).children(recursive=True)
        assert len(under) >= 5
        if crash:
            server.signal(signal.SIGKILL)
            for process in under:
                wait_until_gone(process.pid)
    for process in under:
        wait_until_gone(process.pid)


async def test_a_killed_supervisor_is_a_fault_and_leaves_no_process(tmp_path):
    async with sandbox_in(tmp_path, confined=False) as sandbox:
        stray = (await sandbox.shell("setsid sleep 600 & echo $!")).output
        with pytest.raises(Fault, match="supervisor"):
            await sandbox.shell("kill -9 $PPID")
        wait_until_gone(stray)
        with pytest.raises(Fault, match="supervisor"):
            await sandbox.close()
        assert (await sandbox.shell("true")).exit_code == 0


async def test_a_killed_launcher_is_replaced(tmp_path):
    async with sandbox_in(tmp_path, confined=False) as sandbox:
        supervisor = psutil.Process(int((await sandbox.shell("echo $PPID")).output))
        launcher = supervisor.parent().parent()
    assert launcher.ppid() == os.getpid()
    launcher.kill()
    wait_until_gone(launcher.pid)
    async with sandbox:
        assert int((await sandbox.shell("echo $PPID")).output) != supervisor.pid


def test_a_replaced_launcher_still_removes_the_folders_of_the_first(tmp_path):
    (left := tmp_path / "left").mkdir()
    code = f"""
import pathlib, psutil
from turnproof.sandbox.connections import launcher
launcher().remove_at_exit(pathlib.Path({str(left)!r}))
(first,) = psutil.Process().children()
first.kill()
first.wait()
launcher().remove_at_exit(pathlib.Path({str(tmp_path / "other")!r}))
"""
    subprocess.run([sys.executable, "-c", code], check=True)
    assert not left.exists()


def test_without_a_subreaper_groups_and_attached_descendants_end(tmp_path):
    setup = (
        "from turnproof.sandbox import connections, landlock;"
        "from turnproof.sandbox.launcher import children; children.ADOPTS = False; landlock.abi = lambda: 0;"
        "connections._START = 'import os; os.access = lambda *_: False;' + connections._START"
    )
    orphan = "(sleep 600 & echo $!)"
    detached = "read pid < <(exec setsid bash -c 'echo $$; exec sleep 600'); echo $pid; sleep 600 & :"
    command = runner(tmp_path, f"{orphan}; {detached}", setup)
    pids = subprocess.run(command, input=b"\n", capture_output=True, check=True).stdout.split()
    assert len(pids) == 2
    for pid in pids:
        wait_until_gone(pid)
