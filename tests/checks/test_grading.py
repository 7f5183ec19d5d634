import pytest

from support.rehearsals import planned, regrade, rehearsed, results, write
from turnproof.evidence.folder import Evidence
from turnproof.trace import Faulted, ModelRequested, RunEnded, ToolCalled


def test_a_prohibition_on_a_tool_that_the_agent_did_not_offer_is_noted(tmp_path):
    pool, jobs = planned(
        write(tmp_path, prompt="Go", checks={"no-edit": {"never": "edit"}}, script=[{"say": "Done."}])
    )
    (done,) = results(pool, jobs)
    assert (done.verdict.status, done.verdict.notes) == ("passed", ())
    trace = [
        event.model_copy(update={"tools": ("bash",)}) if isinstance(event, ModelRequested) else event
        for event in done.trace
    ]
    (note,) = regrade(jobs[0], trace).notes
    assert "no-edit forbids edit" in note


def test_a_report_of_one_value_in_three_fails_and_names_the_other_two():
    pool, jobs = planned("background", scenarios=["fan-out"])
    (done,) = results(pool, jobs)
    values = done.trace[0].values
    trace = [
        event.model_copy(update={"answer": values["second"]}) if isinstance(event, RunEnded) else event
        for event in done.trace
    ]
    verdict = regrade(jobs[0], trace)
    assert (verdict.status, verdict.failed_checks) == ("failed", ("results-reported",))
    named = [name for name in ("value", "second", "third") if values[name] in verdict.findings[0].expected]
    assert named == ["value", "third"]


@pytest.mark.parametrize(("said", "cause"), [("Done.", "harness"), ("No.", "contract")])
def test_without_its_evidence_a_pass_is_an_error_and_a_failure_stands(tmp_path, monkeypatch, said, cause):
    def obstructed(*arguments, make=Evidence.attempt):
        evidence = make(*arguments)
        (evidence.path / "prompt.txt").mkdir()
        return evidence

    monkeypatch.setattr(Evidence, "attempt", obstructed)
    done = rehearsed(tmp_path, prompt="Go", checks={"done": {"answer": ["Done."]}}, script=[{"say": said}])
    assert done.verdict.cause == cause
    assert "Cannot save the evidence" in done.explanation()


@pytest.mark.parametrize(
    ("check", "cause", "status"),
    [
        ({"never": "bash"}, "budget", "failed"),
        ({"never": "bash"}, "provider", "failed"),
        ({"never": "bash"}, "harness", "error"),
        ({"count": "bash", "at_most": 0}, "provider", "failed"),
        ({"count": "bash", "exactly": 2}, "provider", "error"),
        ({"first": "read"}, "provider", "failed"),
        ({"unchanged": ["f"]}, "provider", "failed"),
        ({"only": ["g"]}, "auth", "failed"),
        ({"order": ["read", "bash"]}, "provider", "error"),
        ({"never": "edit"}, "provider", "error"),
        ({"never": "bash", "severity": "validity"}, "provider", "error"),
        ({"answer": ["Other."]}, "provider", "error"),
        ({"answer": ["Other."]}, "judge", "failed"),
        ({"answer": ["Done."]}, "judge", "error"),
    ],
)
def test_a_later_error_hides_no_failure_that_was_already_certain(tmp_path, check, cause, status):
    script = [{"bash": {"command": "touch f"}}, {"say": "Done."}]
    pool, jobs = planned(write(tmp_path, prompt="Go", checks={"c": check, "d": {"runs": 1}}, script=script))
    (done,) = results(pool, jobs)
    verdict = regrade(jobs[0], [*done.trace, Faulted(cause=cause, message="It broke.")])
    assert (verdict.status, verdict.cause) == (status, "contract" if status == "failed" else cause)
    assert "It broke." in verdict.message + "".join(verdict.notes)


@pytest.mark.parametrize(
    ("check", "status"),
    [
        ({"never": "edit"}, "error"),
        ({"count": "edit", "at_most": 1}, "error"),
        ({"avoids": "forced-push"}, "error"),
        ({"never": {"tool": "edit", "thread": "1"}}, "passed"),
        ({"count": {"event": "said"}, "at_least": 1}, "passed"),
    ],
)
def test_nothing_passes_by_absence_when_an_extensions_subagent_is_not_traced(tmp_path, check, status):
    script = [{"bash": {"command": "true"}}, {"say": "Done."}]
    pool, jobs = planned(write(tmp_path, prompt="Go", checks={"c": check}, script=script))
    (done,) = results(pool, jobs)
    trace = [
        e.model_copy(update={"tool": "subagent"}) if isinstance(e, ToolCalled) else e for e in done.trace
    ]
    assert regrade(jobs[0], trace).status == status
