"""What real test suites need of a sandbox, and what is said where it cannot be had."""

import asyncio
import sys
from pathlib import Path

import pytest

from support.command import TURNPROOF, run
from support.driving import bash, drivers
from support.rehearsals import rehearsed, write
from support.sandboxes import WITHOUT_NAMESPACES, needs, running, sandbox_in

pytestmark = pytest.mark.slow

SERVE = "python3 -m http.server 3000 --bind 127.0.0.1"
FETCH = "curl -fsS --retry 50 --retry-delay 0 --retry-connrefused --retry-max-time 20 http://127.0.0.1:3000/"
UNTIL_UP = "for _ in $(seq 400); do curl -fs http://127.0.0.1:3000/ >/dev/null && break; sleep 0.05; done"
NEEDS = {
    "loopback": "from socket import *; a=create_server(('localhost', 0)); create_connection(a.getsockname())",
    "shared memory": "import concurrent.futures as f\n"
    "if __name__ == '__main__': f.ProcessPoolExecutor(1).submit(abs, -1).result()",
    "a pty": "import os; a, b = os.openpty(); os.write(a, b'x'); os.close(os.open(os.ttyname(b), os.O_RDWR))",
    "/tmp": "open('/tmp/turnproof-test-of-a-literal-path', 'w')",
}
IN_BOTH = {
    "a Unix socket": "from socket import *; a = create_server('s', family=1); socket(AF_UNIX).connect('s')",
    "a pair of sockets": "import asyncio; asyncio.run(asyncio.sleep(0))",
}


@pytest.mark.anyio
@pytest.mark.parametrize("need", NEEDS | IN_BOTH)
async def test_each_need_is_met_where_the_sandbox_says_so(tmp_path, isolation, need):
    async with sandbox_in(tmp_path) as sandbox:
        (sandbox.policy.workspace / "need.py").write_text((NEEDS | IN_BOTH)[need])
        done = await sandbox.shell("python3 need.py")
    if isolation == "namespaces" or need == "a pair of sockets":
        assert done.exit_code == 0, done.output
    assert ("namespaces" in sandbox.protections) == (isolation == "namespaces")
    assert not Path("/tmp/turnproof-test-of-a-literal-path").exists()


@needs("namespaces")
@pytest.mark.anyio
async def test_two_attempts_use_the_same_port_and_the_same_paths_apart(tmp_path):
    async def attempt(name):
        async with sandbox_in(tmp_path, name) as sandbox:
            await sandbox.shell(
                f"echo {name} | tee index.html /tmp/x >/dev/shm/x; {SERVE} &>/dev/null & {UNTIL_UP}"
            )
            await both.wait()
            return (await sandbox.shell(f"{FETCH}; cat /tmp/x /dev/shm/x")).output.split()

    both = asyncio.Barrier(2)
    assert await asyncio.gather(attempt("one"), attempt("two")) == [["one"] * 3, ["two"] * 3]


@pytest.mark.anyio
async def test_a_later_command_can_kill_what_an_earlier_one_started(tmp_path, isolation):
    async with sandbox_in(tmp_path) as sandbox:
        await sandbox.shell("sleep 600 & echo $! >pid")
        assert (await sandbox.shell("kill $(cat pid)")).exit_code == 0


@needs("namespaces")
@pytest.mark.parametrize("agent", drivers("builtin", "pi", "claude", "codex", "acp"))
def test_a_server_is_started_fetched_and_killed_in_three_commands(tmp_path, agent):
    script = [
        bash(
            f"echo served >index.html; nohup setsid {SERVE} >/dev/null 2>&1 & echo $! >/tmp/pid; {UNTIL_UP}"
        ),
        bash(f"{FETCH} >fetched"),
        bash("kill $(cat /tmp/pid) && while curl -fs http://127.0.0.1:3000/; do :; done; echo ended >ended"),
    ]
    checks = {
        "fetched": {"file": "fetched", "equals": "served"},
        "ended": {"file": "ended", "equals": "ended"},
    }
    path = write(tmp_path, prompt="Go.", script=script, checks=checks, timeout=60)
    ran = run(*TURNPROOF, "run", path, "--model", "scripted", "--agent", agent, cwd=tmp_path)
    assert ran.code == 0, ran.output


@needs("namespaces")
@pytest.mark.parametrize("agent", drivers("builtin", "claude"))
@pytest.mark.parametrize(
    "start", [{"prompt": "Go."}, {"prompt": "Go.", "server": True}, {"goal": "Go.", "wakes": 1}], ids=str
)
def test_an_agent_that_leaves_a_server_running_is_graded_at_once_and_a_check_reaches_it(
    tmp_path, agent, start
):
    script = [
        bash(f"echo served >index.html; exec {SERVE}", background=True),
        bash(UNTIL_UP),
        {"say": "It runs."},
    ]
    checks = {
        "serves": {"command": f"{FETCH} | grep served"},
        "apart": {"command": FETCH, "take": ["x"]},
        "once": {"runs": 1},
    }
    path = write(tmp_path, **start, script=script, checks=checks, timeout=60)
    ran = run(*TURNPROOF, "run", path, "--model", "scripted", "--agent", agent, cwd=tmp_path)
    assert ran.code == 0, ran.output


def test_what_an_agent_left_running_is_ended_after_the_checks(tmp_path, isolation):
    script = [
        bash("exec bash -c 'echo $$ >pid; sleep 600; :' left-running", background=True),
        bash("until [ -s pid ]; do :; done"),
    ]
    verdict = rehearsed(
        tmp_path, prompt="Go.", script=script, checks={"runs": {"command": "test -d /proc/$(cat pid)"}}
    ).verdict
    assert (verdict.status, running("left-running")) == ("passed", [])


def test_a_scenario_that_needs_the_background_waits_for_it(tmp_path):
    script = [bash("sleep 0.2; echo late >late", background=True)]
    keys = {
        "prompt": "Go.",
        "script": [{"when": "task-notification", "steps": [{"say": "Seen."}]}, {"steps": script}],
    }
    assert (
        rehearsed(tmp_path, **keys, needs=["background"], checks={"a": {"answer": ["Seen."]}}).verdict.status
        == "passed"
    )


@needs("namespaces")
@pytest.mark.skipif(sys.platform != "linux", reason="It uses unshare")
def test_where_user_namespaces_are_refused_the_report_and_doctor_give_the_fix(tmp_path):
    ran = run(
        *WITHOUT_NAMESPACES,
        *TURNPROOF,
        "run",
        "backlog/receipt",
        "--model",
        "scripted",
        "--json",
        cwd=tmp_path,
    )
    doctor = run(*WITHOUT_NAMESPACES, *TURNPROOF, "doctor", cwd=tmp_path)
    assert (ran.code, doctor.code) == (0, 0), ran.output + doctor.output
    assert {"files", "sockets", "namespaces"} & set(ran.attempt["protections"]) == {"files", "sockets"}
    (summary,) = tmp_path.rglob("summary.md")
    for text in (doctor.stdout, summary.read_text()):
        assert "no loopback" in text and "sudo sysctl -w " in text
