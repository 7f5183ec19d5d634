"""Who is blamed for a deadline, and for an agent that does no work."""

import asyncio
import sys
import threading
import time

import pytest

from support.command import CHECKOUT
from support.live import ANSWERS, Project, assert_complete, by_model, by_name, is_judge, shell, standing
from support.provider import FakeProvider
from support.rehearsals import planned, rehearsed, results, write
from turnproof import trace as t
from turnproof.errors import Fault
from turnproof.evidence.folder import Evidence
from turnproof.redaction.collect import Secrets
from turnproof.runner import blame
from turnproof.runner.deadline import Deadline
from turnproof.runner.recorder import Recorder
from turnproof.runner.settling import Settling
from turnproof.verdict import Planned

pytestmark = pytest.mark.slow

FAKE_AGENT = CHECKOUT / "tests/support/fake_agent.py"
ASKED, ANSWERED, SAID = t.ModelRequested(), t.ModelResponded(), t.Said(text="Working.")
REFUSED = t.ModelFailed(cause="provider", message="429", final=False)
CALLED = t.ToolCalled(call="c", tool="bash", native="bash", arguments={})
RETURNED = t.ToolReturned(call="c", ok=True, output="")


def replies(count, command=str):
    """A real model's, which take nearly all of the 100 s."""
    timeline = {}
    for number in range(count):
        start, end = number * 99 / count, (number + 1) * 99 / count
        call = CALLED.model_copy(update={"arguments": {"command": command(number)}})
        timeline |= {
            start: t.ModelRequested(model="m"),
            end - 0.3: ANSWERED,
            end - 0.2: call,
            end - 0.1: RETURNED,
        }
    return timeline


@pytest.mark.parametrize(
    ("timeline", "cause", "told"),
    [
        ({0: ASKED, 1: ANSWERED, 2: CALLED}, "timeout", "bash was still running"),
        ({0: ASKED, 1: ANSWERED, 97: CALLED, 98: RETURNED, 99: ASKED}, "timeout", "still working"),
        ({0: ASKED, 1: REFUSED, 2: ANSWERED, 98: SAID, 99: ASKED}, "timeout", "still working"),
        ({0: ASKED, 1: REFUSED, 97: ANSWERED, 98: SAID, 99: ASKED}, "provider", "failures took 97.0 s"),
        (replies(4), "provider", "took 97.8 s of the 100 s, for 4 replies"),
        (replies(4) | {99.5: CALLED}, "provider", "longer --timeout"),
        (replies(4, lambda _: "ls"), "timeout", "still working"),
        (replies(6, lambda number: f"test {number % 2}"), "provider", "for 6 replies"),
        (replies(20), "timeout", "still working"),
        ({0: SAID, 98: ASKED, 99: REFUSED}, "provider", "still failing"),
        ({0: SAID, 1: ASKED}, "provider", "had not answered"),
        ({0: SAID, 99: t.ModelRequested(role="judge")}, "judge", "had not answered"),
        ({0: CALLED, 1: RETURNED}, "agent", "last event was tool-returned"),
        ({99: t.AgentReady(version="1")}, "agent", "silent"),
    ],
)
def test_the_deadline_is_blamed_on_whoever_used_the_time(timeline, cause, told):
    now = time.monotonic()
    fault = blame.for_timeout(
        [event.model_copy(update={"at": now - 100 + at}) for at, event in timeline.items()], 100
    )
    assert fault.cause == cause
    assert told in str(fault)


def test_a_host_that_cannot_go_on_ends_the_attempt_at_once():
    recorder = Recorder(
        Evidence.create().attempt(1, Planned(scenario="s/s", agent="a", model="m")), Secrets()
    )
    recorder.add(t.Faulted(cause="harness", message="The disk is full."))
    with pytest.raises(Fault, match="The disk is full"):
        asyncio.run(Settling(recorder).wait(Deadline(60)))


def test_large_workspaces_take_no_time_from_their_own_agents_or_from_another(tmp_path):
    for number in range(10_000):
        (folder := tmp_path / "fixture" / str(number % 100)).mkdir(parents=True, exist_ok=True)
        (folder / f"{number}.txt").write_text(f"{number}\n" * 50)
    quick = {"prompt": "Go", "timeout": 0.5, "checks": {"ran": {"count": "bash", "exactly": 3}}}
    quick["script"] = [{"bash": {"command": "true"}}] * 3
    paths = [write(tmp_path, "small", **quick)]
    paths += [write(tmp_path, f"large{n}", **quick, fixture="fixture") for n in range(3)]
    assert [result.verdict.status for result in results(*planned(*paths))] == ["passed"] * 4


def test_a_slow_check_of_one_attempt_takes_no_time_from_another(tmp_path):
    (tmp_path / "own.py").write_text("import time\ndef slow(_): time.sleep(2)")
    slow = write(tmp_path, "slow", prompt="Go", script=[], checks={"slow": {"python": "own.py:slow"}})
    script = [{"bash": {"command": "sleep 0.1"}}] * 2
    other = write(tmp_path, "other", prompt="Go", timeout=1.5, script=script, checks={"one": {"runs": 1}})
    assert [result.verdict.status for result in results(*planned(slow, other))] == ["passed"] * 2


def test_setup_is_not_the_agents_time(tmp_path):
    keys = {"prompt": "Go", "timeout": 0.5, "script": [], "checks": {"one": {"runs": 1}}}
    assert rehearsed(tmp_path, **keys, setup="sleep 1").verdict.status == "passed"


def test_after_a_timeout_the_checks_that_never_ran_have_neither_passed_nor_failed(tmp_path):
    checks = {
        "ran": {"command": "true"},
        "validated": {"validates": "f"},
        "written": {"file": "f", "equals": "x"},
        "other": {"file": "g", "equals": "x"},
    }
    script = [
        {"write": {"path": "f", "content": "x"}},
        {"bash": {"command": "cat f"}},
        {"bash": {"command": "sleep 600"}},
    ]
    verdict = rehearsed(tmp_path, prompt="Go", timeout=1, checks=checks, script=script).verdict
    assert (verdict.status, verdict.cause) == ("failed", "timeout")
    assert (verdict.passed_checks, verdict.failed_checks) == (("written",), ("other",))
    assert verdict.undecided_checks == ("ran", "validated")


def test_each_way_of_running_out_of_time_has_its_own_verdict(tmp_path):
    project, over = Project(tmp_path, work=ANSWERS | {"criteria": "Any."}), threading.Event()

    def never(_):
        over.wait()
        return "Too late."

    models = {
        "tool": shell("sleep 600"),
        "provider": never,
        "judge": lambda body: never(body) if is_judge(body) else "Done.",
    }
    with FakeProvider(by_model(models)) as provider:
        ran = project.run(provider, "--timeout", 4, models=models)
        over.set()
    assert {name: standing(attempt) for name, attempt in by_name(ran.attempts).items()} == {
        "tool": ("failed", "timeout"),
        "provider": ("error", "provider"),
        "judge": ("error", "judge"),
    }
    assert all(attempt["traceFile"] for attempt in assert_complete(project.artifacts)["attempts"])


def test_an_agent_that_does_no_work_cannot_satisfy_a_prohibition(tmp_path):
    agents = {
        "exits": ("", "sys.exit(2)"),
        "empty": ("end(prompt)", ""),
        "stalls": ("text('Working.')", ""),
        "lingers": ("text('Done.'); end(prompt); __import__('time').sleep(600)", ""),
    }
    settings = "".join(
        f'[agents.{name}]\ndriver = "pi"\ncommand = "{sys.executable}"\nreadable = ["{FAKE_AGENT}"]\n'
        f'args = ["{FAKE_AGENT}", "pi", "{code}", "{start}"]\n'
        for name, (code, start) in agents.items()
    )
    scenario = {"prompt": "Go.", "checks": {"no-shell": {"never": ["bash"]}}, "script": [{"say": "Done."}]}
    project = Project(tmp_path, settings, quiet=scenario)
    ran = project("run", "--json", "--model=scripted", "--timeout=8", *(f"--agent={name}" for name in agents))
    exits, empty, stalls, lingers = ran.attempts
    assert ran.code == 3
    assert (standing(exits), standing(stalls), empty["status"]) == (("error", "agent"),) * 2 + ("error",)
    assert "The last event was said" in stalls["message"]
    assert (lingers["status"], bool(lingers["notes"])) == ("passed", True)


def test_an_agent_that_lacks_a_capability_is_refused_before_any_token_is_spent(tmp_path):
    with FakeProvider(lambda _: "Done.") as provider:
        ran = Project(tmp_path, work=ANSWERS | {"needs": ["background"]}).run(provider, "--agent", "pi")
    assert (ran.code, ran.attempt["cause"], provider.requests) == (3, "unsupported", [])


def test_an_agent_that_overruns_fails_however_busy_its_neighbour_keeps_turnproof(tmp_path):
    (tmp_path / "own.py").write_text("def slow(_): sum(range(150_000_000))")
    script = [{"bash": {"command": "sleep 0.3"}}]
    slow = write(tmp_path, "slow", prompt="Go", script=script, checks={"slow": {"python": "own.py:slow"}})
    script = [{"bash": {"command": "sleep 1.3"}}]
    late = write(tmp_path, "late", prompt="Go", timeout=1, script=script, checks={"one": {"runs": 1}})
    assert [result.verdict.cause for result in results(*planned(slow, late))] == [None, "timeout"]


@pytest.mark.parametrize("pauses", [False, True])
def test_a_tools_time_counts_though_no_tick_comes_before_the_end(pauses):
    async def overrun(deadline):
        async with deadline.counting():
            deadline.note_tools(running=True)
            time.sleep(0.1)
            deadline.note_tools(running=False)
            if pauses:
                with deadline.paused():
                    await asyncio.sleep(0.01)

    with pytest.raises(TimeoutError):
        asyncio.run(overrun(Deadline(0.08)))
