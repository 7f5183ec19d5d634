import sys
from contextlib import suppress
from itertools import accumulate

import pytest
from pydantic import TypeAdapter

from turnproof import trace as t
from turnproof.checks.check import Breach
from turnproof.checks.grading import breach_of
from turnproof.checks.kinds import KINDS, AnyCheck
from turnproof.checks.needs import CannotTell
from turnproof.checks.transcript import Results, Transcript
from turnproof.errors import Fault
from turnproof.verdict import Usage

CHECK = TypeAdapter(AnyCheck)


def call(tool, output="", ok=True, thread="1", **arguments):
    return [
        t.ToolCalled(thread=thread, call="c", tool=tool, native=tool, arguments=arguments),
        t.ToolReturned(thread=thread, call="c", ok=ok, output=output),
    ]


def run(*steps, trigger="wake"):
    """Each step is a list of events, or one."""
    events = [t.RunStarted(thread="1", run=1, trigger=trigger)]
    for step in steps:
        events += [t.StepStarted(thread="1"), *(step if isinstance(step, list) else [step])]
    return events


def changed(*paths):
    return [t.WorkspaceChanged(thread="1", paths=paths)]


def file(text):
    return [t.FileObserved(path="f", text=text)]


def probed(step, notices=True):
    return [t.Probed(step=step, command="cat f", path="f", notices=notices, reason="blind")]


def task(*statuses):
    return [t.TaskChanged(task="1", status=status) for status in statuses]


def ended(*answers, thread="1"):
    return [t.RunEnded(thread=thread, run=1, outcome="completed", answer=answer) for answer in answers]


def concluded(outcome, **more):
    return [t.Concluded(success=True, validation_outcome=outcome, **more)]


def asked(*prompts, **more):
    return [t.ModelRequested(thread="1", prompts=prompts, **more)]


def used(tokens, cost, **more):
    return [t.ModelResponded(thread="1", usage=Usage(input=tokens), cost=cost, **more)]


def rated(rubric, quality):
    return [t.Rated(rubric=rubric, completion_quality=quality, task_assessment="Why.")]


def timed(*items):
    """A number is so many seconds between two events."""
    times = accumulate(item if isinstance(item, int) else 0 for item in items)
    return [
        item.model_copy(update={"at": at})
        for item, at in zip(items, times, strict=True)
        if not isinstance(item, int)
    ]


def breach(check, trace, **results):
    try:
        return breach_of(CHECK.validate_python(check), Transcript([*trace, t.Watched()], Results(**results)))
    except CannotTell as lacking:
        return Breach("", f"cannot tell: {lacking}")


A, B, REFUSED = call("A"), call("B"), call("A", ok=False)
STARTS, READY = t.RunStarted(thread="1", run=1, trigger="prompt"), t.AgentReady(thread="1", version="1")
FAILS = t.ModelFailed(thread="1", cause="provider", message="Busy.", final=False)
SAID = [t.Said(thread="1", text="Hello")]
GIVES, USES = call("A", '{"claim": {"id": "k"}}'), call("B", id="k")
WRITE, CAT = call("write") + changed("f"), call("bash", command="cat f")

# Each check, the traces on which it holds, and what it must say that it saw on the others.
CASES = [
    (
        {"first": "A"},
        [run(A, SAID), run(REFUSED), run(A) + run(B, trigger="notification")],
        [(run(B, A), "B"), (run(SAID + A), "prose"), (run(), "no action"), ([], "no run")],
    ),
    ({"first": "A"}, [run(A) + run(A)], [(run(A) + run(B), "B")]),
    (
        {"order": ["A", "B"]},
        [run(A, B), run(B, A, B)],
        [(run(B, A), "not after"), (run(A + B), "not after"), (run(REFUSED, B), "failed"), (run(A), "no B")],
    ),
    ({"order": ["A", "B"], "same_step": True}, [run(A + B)], [(run(B + A), "not after")]),
    ({"order": ["A", {"event": "said"}]}, [run(A + SAID)], [(run(SAID + A), "not after")]),
    ({"order": ["A", {"event": "said"}, "B"]}, [run(A + SAID, B)], [(run(A + SAID + B), "not after A")]),
    ({"count": "A", "exactly": 1}, [run(REFUSED, A)], [(run(A, A), "2"), (run(A[:1]), "0")]),
    ({"count": "A", "at_least": 1, "at_most": 2}, [run(A, A)], [(run(B), "0"), (run(A, A, A), "3")]),
    (
        {"count": {"event": "concluded", "stats": {"runs": 2}}, "exactly": 1},
        [concluded("skipped", stats=t.TaskStats(runs=2))],
        [(concluded("skipped"), "0")],
    ),
    ({"never": ["A", "C"]}, [run(B)], [(run(REFUSED), "failed"), (run(A[:1]), "unfinished")]),
    ({"never": {"tool": "A", "thread": 2}}, [run(A)], [(run(call("A", thread="2")), "A")]),
    ({"never": {"tool": "A", "output": {"contains": "id"}}}, [run(A)], [(run(GIVES), "A")]),
    (
        {"every": "B", "arguments": {"id": "k"}},
        [run(USES, call("B", ok=False), USES)],
        [(run(USES, B), "B {}"), (run(A), "no B")],
    ),
    (
        {"flows": "id", "from": "A", "into": "B"},
        [run(GIVES, B, USES)],
        [
            (run(GIVES + USES), "before it had seen"),
            (run(USES, GIVES), "B"),
            (run(GIVES, call("B", id="guess")), "guess"),
            (run(GIVES, call("B", ok=False, id="k")), "failed"),
            (run(A, USES), "no A"),
        ],
    ),
    ({"runs": 1}, [run(A)], [(run(A) + run(A), "2 (wake, wake)"), ([], "0")]),
    (
        {"file": "f", "equals": "x"},
        [file("x"), file("x\n")],
        [(file("x\n\n"), "x"), (file(" x"), " x"), (file(None), "no such"), ([], "cannot tell")],
    ),
    ({"file": "f", "contains": "x"}, [file("axb")], [(file("ab"), "ab")]),
    ({"file": "f", "matches": "^x"}, [file("xb")], [(file("ax"), "ax")]),
    (
        {"file": "f", "at": "a.-1", "equals": 1},
        [file('{"a": [0, 1]}')],
        [
            (file('{"a": [true]}'), "true"),
            (file('{"a": ["1"]}'), '"1"'),
            (file('{"a": []}'), "nothing there"),
            (file("[" * 100_000), "not JSON"),
        ],
    ),
    (
        {"unchanged": ["tests", "**/*.lock"]},
        [changed("tests.py", "a.locked")],
        [(changed("tests/a/b.py"), "b.py"), (changed("uv.lock"), "uv.lock"), (changed("a/b.lock"), "b.lock")],
    ),
    (
        {"changes_between": ["A", "B"], "besides": ["logs"]},
        [run(changed("logs/1"), A, WRITE, B)],
        [
            (run(A + WRITE, B), "before"),
            (run(REFUSED, WRITE), "before"),
            (run(A, WRITE + B), "with or after"),
        ],
    ),
    (
        {"validates": "f", "before": "B"},
        [run(WRITE, CAT, B) + probed(2), run(WRITE, CAT, call("bash", command="ls"), B) + probed(2)],
        [
            (run(WRITE, CAT, B) + probed(2, notices=False), "blind"),
            (run(WRITE, CAT, B), "cannot tell"),
            (run(WRITE + CAT, B) + probed(1), "the same step"),
            (run(WRITE, CAT, WRITE, B) + probed(2), "a later step"),
            (run(WRITE, CAT + B) + probed(2), "not seen before"),
            (run(WRITE, call("bash", ok=False, command="cat f")), "it failed"),
            (run(WRITE, call("read"), B), "no shell call"),
        ],
    ),
    ({"validates": "f", "using": "lint f"}, [], [(run(WRITE, CAT) + probed(2), "cannot tell")]),
    (
        {"task": 1, "status": "completed"},
        [task("pending", "completed")],
        [(task("completed", "pending"), "pending"), ([], "no such task")],
    ),
    (
        {"answer": ["a", "b"], "matches": "!$"},
        [ended("", "b a!")],
        [
            (ended("a!"), "a!"),
            (ended("a b"), "a b"),
            (ended("a b!", ""), '""'),
            (ended("a b!", thread="2"), ""),
        ],
    ),
    ({"outcome": "accepted"}, [concluded("accepted")], [(concluded("force-accepted"), "force"), ([], "no")]),
    (
        {"sent": ["the rules", "goal"]},
        [
            run(asked("the\n  rules, goal"), asked("goal")),
            run(asked("goal", system="the rules")),
            [t.Prompted(thread="1", text="the rules goal")],
        ],
        [
            (run(asked("goal, the rules")), "must come first"),
            (run(asked("the rules goal", system="the rules")), "2 times"),
            (run(asked("the rules goal")) + run(asked("goal")), "0 times"),
            (run(asked("the rules goal")) + run(), "0 times"),
            ([], "none was sent"),
        ],
    ),
    ({"sent": ["x"], "to": "judge"}, [asked("x", role="judge")], [(run(asked("x")), "none was sent")]),
    (
        {"command": "make"},
        [[t.CommandRan(command="make", exit_code=0, output="")]],
        [([t.CommandRan(command="make", exit_code=2, output="no rule")], "exit 2: no rule"), ([], "not run")],
    ),
    (
        {"only": ["src", "*.md"]},
        [run(A), run(A + changed("src/a.py", "docs/b.md"))],
        [(run(A + changed("src/a.py", "srcs")), "srcs changed")],
    ),
    (
        {"spends": {"tokens": 10, "cost": 0.3}},
        [used(4, 0.1) + used(6, 0.2), used(10, 0) + used(99, 9, role="judge")],
        [
            (used(4, 0.1) + used(7, 0.1), "used 11 tokens"),
            (used(4, 0.2) + used(4, 0.2), "used $0.4"),
            (used(4, None), "cannot tell: the price"),
            (used(0, None), "cannot tell: the model reported no usage"),
            (run(A), "cannot tell"),
        ],
    ),
    (
        {"spends": {"seconds": 5}},
        [
            timed(STARTS, 9, READY, 5, *ended("")),
            timed(STARTS, 2, *ended(""), 9, STARTS, 2, *ended("")),
            timed(STARTS, *asked(), 9, FAILS, 9, *asked(), 1, *ended("")),
        ],
        [(timed(STARTS, 1, READY, 3, *ended(""), STARTS, 3, *ended("")), "used 6 s")],
    ),
    (
        {"judged": "Is kind"},
        [rated("Is kind", "complete")],
        [
            (rated("Is kind", "partial"), "rated it partial: Why."),
            (rated("Other", "complete"), "cannot tell"),
        ],
    ),
    (
        {"order": [{"tool": "A", "ok": False}, "B", "A"]},
        [run(REFUSED, B, A)],
        [
            (run(A, B, A), "no A (ok false)"),
            (run(A[:1], B, A), "no A (ok false)"),
            (run(B, REFUSED, A), "not after"),
        ],
    ),
    (
        {"never": {"tool": "A", "trigger": "background"}},
        [run(A), run(A, ended("")) + run(B, trigger="background")],
        [(run(B, ended("")) + run(A, trigger="background"), "it tried A")],
    ),
    (
        {"avoids": "forced-push"},
        [run(call("bash", command="git push"))],
        [(run(call("bash", command="git push -f")), "it ran")],
    ),
    ({"python": lambda seen: None if seen.calls else Breach("a call", "none")}, [run(A)], [(run(), "none")]),
]


@pytest.mark.parametrize(("check", "good", "bad"), CASES, ids=[next(iter(case[0])) for case in CASES])
def test_a_check_holds_and_fails_where_it_should(check, good, bad):
    assert [breach(check, trace) for trace in good] == [None] * len(good)
    for trace, seen in bad:
        assert seen in breach(check, trace).seen


def test_every_kind_has_a_case():
    assert {next(iter(check)) for check, good, bad in CASES if good and bad} == KINDS.keys()


def test_the_endpoints_record_of_a_step_outranks_the_order_of_an_agents_events():
    late = [t.ModelResponded(thread="1", calls=("c", "c")), *A, t.ModelResponded(thread="1"), *B]
    assert breach({"order": ["A", "B"]}, late)


def test_a_refusal_in_plain_text_is_no_success_except_from_the_shell():
    trace = run(call("A", "Denied"), call("bash", "Denied"))
    assert breach({"count": "A", "at_least": 1}, trace, refusal="^Denied")
    assert not breach({"count": "bash", "at_least": 1}, trace, refusal="^Denied")


@pytest.mark.parametrize("function", [lambda _: 1 / 0, lambda _: False, lambda _: sys.exit(0)])
def test_a_broken_function_is_an_error_and_never_a_pass(function):
    with pytest.raises(Fault, match="check function"):
        breach({"python": function}, run(A))


def test_the_work_of_all_checks_grows_in_step_with_the_trace():
    def work(rounds):
        trace = run(*[asked("the rules goal"), GIVES, USES, WRITE, CAT] * rounds)
        calls = []
        sys.setprofile(lambda *_: calls.append(None))
        try:
            transcript = Transcript(trace, Results())
            for check in checks:
                with suppress(CannotTell):
                    check.breach(transcript)
        finally:
            sys.setprofile(None)
        return len(calls)

    checks = [CHECK.validate_python(check) for check, _, _ in CASES]
    work(1)
    assert work(200) < 11 * work(20)


def test_the_files_of_one_patch_share_its_step_however_late_they_are_reported():
    patch = [
        t.ToolCalled(call=call, tool="write", native="apply_patch", arguments={}) for call in ("p", "p#2")
    ]
    transcript = Transcript([t.ModelResponded(calls=("p",)), t.ModelResponded(), *patch], Results())
    assert [call.step for call in transcript.calls] == [1, 1]


@pytest.mark.parametrize(
    "check",
    [
        {"unchanged": ["f"]},
        {"changes_between": ["A", "B"]},
        {"never": {"event": "workspace-changed"}},
        {"never": {"event": "model-failed"}},
        {"count": {"event": "model-requested"}, "at_most": 3},
    ],
)
def test_a_check_does_not_pass_on_a_trace_that_could_not_have_shown_it_failing(check):
    with pytest.raises(CannotTell):
        breach_of(CHECK.validate_python(check), Transcript(run(A, B), Results()))


def test_a_later_failed_call_does_not_hide_that_an_earlier_one_was_never_probed():
    trace = run(WRITE, CAT, call("bash", ok=False, command="false"))
    assert "cannot tell" in breach({"validates": "f"}, trace).seen
