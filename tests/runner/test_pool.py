"""A large plan loses no attempt and leaves no process, however it is run and however it ends."""

import signal
import subprocess
import threading
from contextlib import contextmanager, suppress

import psutil
import pytest

from support.command import TURNPROOF
from support.live import ANSWERS, Project, assert_complete, naming, standing
from support.provider import FakeProvider

pytestmark = pytest.mark.slow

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
                yield project, process, psutil.Process(process.pid).children(recursive=True), released
            finally:
                released.set()
                process.kill()


def test_each_attempt_runs_once_with_evidence_of_its_own(tmp_path):
    with all_waiting(tmp_path) as (project, process, _, released):
        released.set()
        assert process.wait() == 0
    attempts = assert_complete(project.artifacts)["attempts"]
    assert len({attempt["evidenceDir"] for attempt in attempts}) == ATTEMPTS


def assert_gone(processes):
    _, alive = psutil.wait_procs(processes, timeout=5)
    assert [left for left in alive if left.status() != psutil.STATUS_ZOMBIE] == []


def test_whatever_helper_process_is_killed_each_attempt_passes_or_is_turnproofs_error(tmp_path):
    with all_waiting(tmp_path) as (project, process, helpers, released):
        for helper in helpers:
            with suppress(psutil.NoSuchProcess):
                helper.kill()
        released.set()
        code = process.wait()
    report = assert_complete(project.artifacts)
    assert (code, len(report["attempts"])) == (report["exitCode"], ATTEMPTS)
    assert set(map(standing, report["attempts"])) <= {("passed", None), ("error", "harness")}
    assert report["counts"]["errors"] <= JOBS


def test_a_signal_stops_every_attempt_and_keeps_their_traces(tmp_path):
    with all_waiting(tmp_path) as (project, process, helpers, _):
        process.terminate()
        assert process.wait(5) == 128 + signal.SIGTERM
        assert_gone(helpers)
    attempts = assert_complete(project.artifacts)["attempts"]
    assert set(map(standing, attempts)) == {("error", "interrupted")}
    assert sum(bool(attempt["traceFile"]) for attempt in attempts) == JOBS


def test_no_process_outlives_a_killed_invocation(tmp_path):
    with all_waiting(tmp_path) as (_, process, helpers, _):
        process.kill()
        assert_gone(helpers)
