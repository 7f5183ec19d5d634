"""Signals, full disks and floods: nothing is lost, and nothing is left."""

import json
import os
import resource
import signal
import subprocess
import sys
import threading
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest

from support.artifacts import everything_in
from support.command import TURNPROOF, run
from support.driving import drivers
from support.live import ANSWERS, Project, assert_complete, by_model, events, naming, shell, standing
from support.provider import FakeProvider, Says, step

pytestmark = pytest.mark.slow

STUBBORN = "trap '' INT TERM HUP; (setsid sleep 600 &) >/dev/null 2>&1; sleep 600 >/dev/null 2>&1 &"
NOX = (sys.executable, "-m", "nox", "-s", "live", "--")
RUN = (*TURNPROOF, "run")


@contextmanager
def stuck(tmp_path, command, agent="builtin"):
    """One attempt has passed, one is in a tool that ignores signals, and one has not begun."""
    project, temp = Project(tmp_path / "project", work=ANSWERS), tmp_path / "temp"
    (project.path / "noxfile.py").write_text("from turnproof import sessions\nsessions.register()\n")
    temp.mkdir()
    asked = threading.Event()

    def endless(body):
        if step(body):
            asked.set()
        return shell("mkfifo running", f"{STUBBORN} echo > running; wait")(body)

    models = {"quick": lambda _: "Done.", "endless": endless, "waiting": endless}
    with FakeProvider(by_model(models)) as provider:
        arguments = [*command, *naming(provider, *models), "--jobs", "1", "--agent", agent]
        with subprocess.Popen(arguments, cwd=project.path, env=os.environ | {"TMPDIR": str(temp)}) as process:
            try:
                assert asked.wait(120)
                next(temp.rglob("running")).read_text()
                descendants = psutil.Process(process.pid).children(recursive=True)
                assert sum(child.name() in ("sleep", "setsid", "bash") for child in descendants) >= 3
                yield project, process
                _, alive = psutil.wait_procs(descendants, timeout=5)
                assert [child for child in alive if child.status() != psutil.STATUS_ZOMBIE] == []
            finally:
                process.kill()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize(
    ("command", "agent"),
    [(RUN, "builtin"), (NOX, "builtin"), pytest.param(RUN, "pi", marks=pytest.mark.agents)],
    ids=["turnproof", "nox", "pi"],
)
def test_a_signal_stops_everything_and_leaves_complete_reports(tmp_path, command, agent, number):
    with stuck(tmp_path, command, agent) as (project, process):
        process.send_signal(number)
        assert process.wait(5) == 128 + number
    attempts = assert_complete(project.artifacts)["attempts"]
    assert list(map(standing, attempts)) == [("passed", None), *[("error", "interrupted")] * 2]
    assert STUBBORN in (project.artifacts / attempts[1]["traceFile"]).read_text()
    assert not list((tmp_path / "temp").iterdir())


DEAF = """
import asyncio, signal, turnproof.cli
from turnproof.runner import attempt
async def hang(*_):
    signal.raise_signal(signal.SIGINT)
    try:
        await asyncio.Event().wait()
    finally:
        signal.raise_signal(signal.SIGTERM)
        await asyncio.Event().wait()
attempt.play = hang
turnproof.cli.main()
"""


def test_an_attempt_that_hangs_as_it_stops_is_cut_short_and_the_first_signal_counts(tmp_path):
    project = Project(tmp_path, work=ANSWERS | {"script": []})
    stopped = subprocess.run(
        [sys.executable, "-c", DEAF, "run", "--model", "scripted"], cwd=tmp_path, timeout=30
    )
    assert stopped.returncode == 128 + signal.SIGINT
    assert list(map(standing, assert_complete(project.artifacts)["attempts"])) == [("error", "interrupted")]


def test_after_sigkill_the_reports_are_rebuilt_from_what_was_saved(tmp_path):
    with stuck(tmp_path, RUN) as (project, process):
        process.kill()
    assert not list(project.out.rglob("report.json"))
    assert project("report", project.out).code == 3
    attempts = assert_complete(project.artifacts)["attempts"]
    assert list(map(standing, attempts)) == [("passed", None), *[("error", "missing")] * 2]
    assert STUBBORN in everything_in(Path(attempts[0]["evidenceDir"]).parent)

    temp = tmp_path / "temp"
    (another := temp / "turnproof-01234567-running").mkdir()
    assert project("clean", "--older-than", 0, env={"TMPDIR": str(temp)}).code == 0
    assert list(temp.iterdir()) == [another]


def test_two_invocations_at_once_share_one_out(tmp_path):
    project, both = Project(tmp_path, work=ANSWERS), threading.Barrier(2, timeout=60)
    with FakeProvider(lambda body: [both.wait(), body["model"]][1]) as provider:
        processes = [subprocess.Popen([*RUN, *naming(provider, m)], cwd=tmp_path) for m in ("Done", "No")]
        assert [process.wait() for process in processes] == [0, 1]
    assert sorted(assert_complete(folder)["exitCode"] for folder in project.out.iterdir()) == [0, 1]


def test_a_disk_that_fills_is_an_error_and_damages_no_earlier_result(tmp_path):
    project = Project(tmp_path, work=ANSWERS)
    with FakeProvider(lambda _: "Done.") as provider:
        assert project.run(provider).code == 0
        earlier = project.artifacts
        before = everything_in(earlier)
        full = subprocess.run(
            [*RUN, "--json", *naming(provider)],
            cwd=tmp_path,
            capture_output=True,
            text=True,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (2048, 2048)),
        )
    assert full.returncode == 3
    assert [standing(attempt) for attempt in json.loads(full.stdout)["attempts"]] == [("error", "harness")]
    assert "could not be written" in full.stderr
    assert "Traceback" not in full.stderr
    assert everything_in(earlier) == before


def test_a_tool_that_meets_a_full_disk_is_not_the_models_failure(tmp_path):
    with FakeProvider(shell("echo 'write error: No space left on device'; false", then="No.")) as provider:
        ran = Project(tmp_path, work=ANSWERS).run(provider)
    assert (ran.code, ran.attempt["cause"]) == (3, "harness")


@pytest.mark.skipif(sys.platform != "linux", reason="It reads the peak from /proc")
def test_200_mb_of_output_and_of_workspace_leave_the_runner_small(tmp_path):
    project, peaks = Project(tmp_path, work=ANSWERS), tmp_path / "status"
    flood = "echo first; yes 'a line of output' | head -c 200M; echo; echo last; truncate -s 200M large"
    measured = (
        "import atexit, pathlib, turnproof.cli; "
        f"atexit.register(lambda: open({str(peaks)!r}, 'w').write(open('/proc/self/status').read())); "
        "turnproof.cli.main()"
    )
    with FakeProvider(shell(flood)) as provider:
        subprocess.run([sys.executable, "-c", measured, "run", *naming(provider)], cwd=tmp_path, check=True)
    assert int(peaks.read_text().partition("VmHWM:")[2].split()[0]) < 150 * 1024
    (attempt,) = assert_complete(project.artifacts)["attempts"]
    output = events(attempt, "tool-returned")[0]["output"]
    assert (output.split()[0], output.split()[-1], "characters cut" in output) == ("first", "last", True)
    assert "large: too large" in Path(attempt["evidenceDir"], "workspace-left-out.txt").read_text()
    assert len(everything_in(project.out)) < 2**20


@pytest.mark.parametrize("agent", drivers("builtin", "pi"))
def test_a_model_that_loops_is_stopped_by_the_step_limit(tmp_path, agent):
    with FakeProvider(lambda _: Says("Done.", [("read", {"path": "absent"})])) as provider:
        ran = Project(tmp_path, work=ANSWERS | {"max_steps": 4}).run(provider, "--agent", agent)
    assert (ran.code, ran.attempt["cause"], len(provider.requests)) == (1, "timeout", 4)
    assert "after 4 steps" in ran.attempt["message"]


INTERRUPTS_AN_IMPORT = """
import os, signal, sys
class Interrupter:
    def find_spec(self, name, *_):
        if name == os.environ["INTERRUPTED"]:
            signal.raise_signal(signal.SIGINT)
sys.meta_path.insert(0, Interrupter())
"""


@pytest.mark.parametrize("module", ["click", "pydantic", "turnproof.runner.pool"])
def test_ctrl_c_during_start_up_exits_quietly(tmp_path, module):
    (tmp_path / "sitecustomize.py").write_text(INTERRUPTS_AN_IMPORT)
    env = {"PYTHONPATH": str(tmp_path), "INTERRUPTED": module}
    program = Path(sys.executable).with_name("turnproof")
    ran = run(program, "run", "backlog/receipt", "--model", "scripted", cwd=tmp_path, env=env)
    assert (ran.code, ran.stderr) == (128 + signal.SIGINT, "")
