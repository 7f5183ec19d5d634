"""The first finding is the first mistake, and what merely follows from it is folded."""

import pytest

from support.rehearsals import rehearsed
from turnproof.reports.explanation import explain

LIST, GET, CLAIM = {"TaskList": {}}, {"TaskGet": {"id": "1"}}, {"TaskClaim": {"id": "1"}}
WORK = [
    {"write": {"path": "receipt.txt", "content": "{{ seen('receipt-[0-9a-f]{16}') }}"}},
    {"bash": {"command": "cat receipt.txt"}},
]


def completing(claim):
    return {"TaskUpdate": {"id": "1", "status": "completed", "claimId": claim}}


@pytest.mark.parametrize(
    ("steps", "own"),
    [
        ([LIST, {"say": "One task is open."}], ["task-read-and-claimed"]),
        ([LIST, GET, CLAIM, *WORK, completing("invented")], ["claim-retained"]),
        ([LIST, GET, CLAIM, *WORK], ["claim-retained"]),
        (
            [[{"say": "First,"}, LIST], GET, CLAIM, WORK[0], completing("{{ TaskClaim.claimId }}")],
            ["task-list-first", "validated"],
        ),
    ],
)
def test_the_findings_start_with_the_first_mistake(tmp_path, steps, own):
    verdict = rehearsed(tmp_path, extends="backlog/_receipt", script=steps).verdict
    assert [finding.check for finding in verdict.own_findings] == own
    assert verdict.failed_checks[0] == own[0] and verdict.message.startswith(own[0])
    headings = [line.partition(":")[0] for line in explain(verdict)]
    assert [check for check in verdict.failed_checks if check in headings] == own


def test_a_message_needs_no_knowledge_of_the_checks_kind(tmp_path):
    checks = {"a": {"count": "write", "at_least": 1}}
    verdict = rehearsed(tmp_path, prompt="Go.", checks=checks, script=[{"say": "No."}]).verdict
    assert verdict.message == "a: Expected at least 1 of write. Seen: write succeeded 0 times"
