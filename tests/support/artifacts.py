"""Small plans, verdicts and traces, and invocations that publish them."""

from xml.etree import ElementTree

from turnproof import trace as t
from turnproof.redaction.redact import Redactor
from turnproof.reports.output import Output
from turnproof.verdict import Finding, Plan, Planned, Verdict

KEY = "Zq7xW2mK9pL4vN8cR3tY6bH1dF5gJ0sA"
FINDING = Finding(check="claimed", rule="Claim first", expected="TaskClaim", seen="write", step=2, event=1)


def plan(repeats=1, **fields):
    fields = {"scenario": "backlog/receipt", "agent": "pi", "model": "compatible/m"} | fields
    return Plan(attempts=[Planned(**fields, repeat=n) for n in range(1, repeats + 1)])


def verdict(planned, status="passed", **fields):
    usual = {
        "passed": {},
        "failed": {"cause": "contract", "failed_checks": ["claimed"], "findings": [FINDING]},
        "error": {"cause": "provider", "message": "HTTP 500"},
    }
    return Verdict(**dict(planned), status=status, **usual[status] | fields)


def trace(*outputs):
    return [
        t.AttemptStarted(),
        t.ToolCalled(thread="1", call="c", tool="bash", native="Bash", arguments={"command": "env"}),
        *(t.ToolReturned(thread="1", call="c", ok=True, output=output) for output in outputs),
    ]


def invoke(out, whole, statuses, shard=None):
    """Publish one verdict for each status. Returns the report and its folder."""
    share = whole.attempts[shard[0] - 1 :: shard[1]] if shard else whole.attempts
    output = Output(out, whole, shard=shard, attempts=share, redactor=Redactor())
    for planned, status in zip(share, statuses, strict=False):
        output.record(verdict(planned, status), trace(f"output of {planned.repeat}"))
    return output.finish(), output.path


def everything_in(folder):
    return "\n".join(file.read_text(errors="replace") for file in folder.rglob("*") if file.is_file())


def junit_suite(folder):
    return ElementTree.parse(folder / "junit.xml").getroot()[0]
