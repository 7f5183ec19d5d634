"""A large plan on the built-in agent is spread over several processes."""

import os
import signal
import subprocess
import threading
from contextlib import contextmanager

import psutil
import pytest

from support.command import TURNPROOF
from support.live import ANSWERS, Project, assert_complete, naming, standing
from support.provider import FakeProvider

pytestmark = pytest.mark.skipif(
    not hasattr(os, "sched_getaffinity") or len(os.sched_getaffinity(0)) < 2,
    reason="It needs Linux and two cores.",
)
ATTEMPTS, JOBS = 64, 4


@contextmanager
def all_waiting(tmp_path):
    """Yields once every job is waiting for the model, which answers when `released` is set."""
    project = Project(tmp_path, work=ANSWERS)
    asked, released = threading.Semaphore(0), threading.Event()

    def answer(_):
        asked.release()
        released.wait(60)
        return "Done."

    with FakeProvider(answer) as provider:
        arguments = [*TURNPROOF, "run", *naming(provider), "--repeat", str(ATTEMPTS), "--jobs", str(JOBS)]
        with subprocess.Popen(arguments, cwd=tmp_path, stdout=subprocess.DEVNULL) as process:
            try:
                assert all(asked.acquire(timeout=60) for _ in range(JOBS))
                first = psutil.Process(process.pid)
                (copy,) = (child for child in first.children() if child.cmdline() == first.cmdline())
                yield project, process, copy, released
            finally:
                released.set()
                process.kill()


def test_each_attempt_runs_once_with_evidence_of_its_own(tmp_path):
    with all_waiting(tmp_path) as (project, process, _, released):
        released.set()
        assert process.wait() == 0
    attempts = assert_complete(project.artifacts)["attempts"]
    assert len({attempt["evidenceDir"] for attempt in attempts}) == ATTEMPTS


def test_the_attempts_of_a_process_that_dies_are_errors(tmp_path):
    with all_waiting(tmp_path) as (project, process, copy, released):
        copy.kill()
        released.set()
        assert process.wait() == 3
    attempts = assert_complete(project.artifacts)["attempts"]
    assert [standing(a) for a in attempts if a["status"] != "passed"] == [("error", "harness")] * (JOBS // 2)


def test_a_signal_stops_every_process_and_keeps_their_traces(tmp_path):
    with all_waiting(tmp_path) as (project, process, copy, _):
        process.terminate()
        assert process.wait(5) == 128 + signal.SIGTERM
        assert not copy.is_running()
    attempts = assert_complete(project.artifacts)["attempts"]
    assert set(map(standing, attempts)) == {("error", "interrupted")}
    assert sum(bool(attempt["traceFile"]) for attempt in attempts) == JOBS


def test_a_copy_does_not_outlive_a_killed_invocation(tmp_path):
    with all_waiting(tmp_path) as (_, process, copy, _):
        process.kill()
        _, alive = psutil.wait_procs([copy], timeout=5)
        assert [left for left in alive if left.status() != psutil.STATUS_ZOMBIE] == []
