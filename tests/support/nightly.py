"""A made-up nightly run, published as a real one is. Its models are named for how they behave."""

from support.cells import cell, finding, report_of
from turnproof import trace as t
from turnproof.redaction.redact import Redactor
from turnproof.reports.folder import publish
from turnproof.reports.output import Output
from turnproof.verdict import Usage

CHECKS = {
    "backlog/receipt": "receipt-is-exact",
    "backlog/code-fix": "validated",
    "backlog/recovery": "claimed-first",
    "background/delegate": "reported-once",
}
FAILURES = {
    "compatible/failing": (9, 10, 6, 4),
    "compatible/flaky": (3, 1, 0, 2),
    "compatible/good": (0, 0, 0, 0),
}
OUTPUT = "\n".join(f"line {n} of a long listing" for n in range(40))
USAGE = Usage(input=7400, output=430)
OFFENDING = 15


def trace_of(said="I will check the receipt.", output=OUTPUT):
    def call(number, tool, result, thread="1", **arguments):
        return [
            t.ToolCalled(thread=thread, call=number, tool=tool, native=tool, arguments=arguments),
            t.ToolReturned(thread=thread, call=number, ok=True, output=result),
        ]

    events = [
        t.AttemptStarted(),
        t.ThreadStarted(thread="1"),
        t.Prompted(thread="1", text="Look at the tasks and tell me what happens next."),
        t.RunStarted(thread="1", run=1, trigger="wake"),
        t.ModelRequested(thread="1", system="You are a worker."),
        *call("a", "delegate_task", '{"id": "2"}', task="Fetch the receipt"),
        t.ThreadStarted(thread="2", parent="1"),
        t.GateHeld(gate="receipts"),
        t.GateAnswered(gate="receipts", status=200),
        *call("b", "bash", output, thread="2", command="ls -l"),
        t.ResultPublished(thread="2", ok=True, result="receipt-5f2c"),
        t.Notified(thread="1", child="2", text="Task 2 has finished."),
        t.Said(thread="1", text=said),
        *call("c", "bash", "", command="true"),
        t.RunEnded(thread="1", run=1, outcome="completed", answer="Done."),
        t.Assessed(thread="1", task_assessment="The receipt was written.", completion_quality="complete"),
        t.Concluded(thread="1", success=True, validation_outcome="accepted", final_answer="Done."),
    ]
    return [event.model_copy(update={"at": index * 0.21}) for index, event in enumerate(events)]


def published(out, *cells, trace=None, **fields):
    """The output folder of these cells, each attempt with the same trace."""
    report, trace = report_of(*cells, **fields), trace or trace_of()
    output = Output(out, report.plan, redactor=Redactor(), baseline=report.baseline)
    for attempt in report.attempts:
        output.record(attempt, trace if attempt.status != "error" else ())
    publish(output.finish().replacing(commits=report.commits), output.path, Redactor())
    return output.path


def nightly(out):
    cells = []
    for model, failures in FAILURES.items():
        for (scenario, check), failed in zip(CHECKS.items(), failures, strict=True):
            errors = 2 * ((model, scenario) == ("compatible/flaky", "backlog/recovery"))
            same = {"model": model, "scenario": scenario, "duration": 4 + failed / 2, "usage": USAGE}
            broken = (finding(check, step=3, event=OFFENDING, file="scenarios/receipt.yaml", line=12),)
            attempts = cell(10 - failed - errors, failed, errors, check=check, **same)
            cells.append([a.model_copy(update={"findings": broken}) if a.findings else a for a in attempts])
    return published(out, *cells, left_out=("validation/rejected is rehearsal-only",))


MISTAKES = {
    "validated": (
        "Validate the finished work with a shell call that could fail.",
        '"true": it gave the same result on other values',
    ),
    "claim-retained": (
        "Complete the task with the claimId that TaskClaim gave.",
        'TaskUpdate with the claimId "guessed"',
    ),
}


def after_a_week(out):
    """The eighth night, on which one model has stopped validating and another has lost its key."""

    def cells(night):
        for model in ("compatible/regressed", "compatible/flaky", "compatible/no-key", "compatible/good"):
            for number, scenario in enumerate(CHECKS):
                failed, check = (
                    (night * 7 + number * 5) % 3 * (model.endswith("flaky") and number < 3),
                    "claim-retained",
                )
                if (night, model, number) == (8, "compatible/regressed", 1):
                    failed, check = 10, "validated"
                rule, seen = MISTAKES[check]
                broken = {
                    "findings": (finding(check, rule=rule, seen=seen, step=3, event=OFFENDING),),
                    "message": f"{rule} Seen: {seen}",
                }
                same = {"model": model, "scenario": scenario, "duration": 4, "usage": USAGE}
                if night == 8 and model.endswith("no-key"):
                    yield cell(errors=10, cause="auth", message="The provider answered 401.", **same)
                else:
                    yield [
                        a.model_copy(update=broken) if a.findings else a
                        for a in cell(10 - failed, failed, check=check, **same)
                    ]

    baseline = None
    for night in range(1, 8):
        baseline = report_of(
            *cells(night), baseline=baseline, invocation=f"2027010{night}T031700Z"
        ).next_baseline
    return published(out, *cells(8), baseline=baseline, commits=["3d0ff32"])
