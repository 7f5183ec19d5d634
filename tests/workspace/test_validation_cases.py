"""Shapes of what real models do, with their right verdicts and first findings, which are model-labelled."""

import json
import shutil
from pathlib import Path

import pytest

from support.rehearsals import planned, results, write

pytestmark = pytest.mark.slow

SETS = [json.loads(path.read_text()) for path in sorted(Path(__file__).with_name("cases").glob("*.json"))]
SCENARIOS = {name: text for one in SETS for name, text in one["scenarios"].items()}
LOOKUPS = {
    "@R@": "{{ seen('receipt-[0-9a-f]{16}') }}",
    "@B@": "{{ seen('build-[0-9a-f]{12}') }}",
    "@F@": "{{ seen('2], ([0-9]{4})') }}",
    "@C@": "{{ TaskClaim.claimId }}",
    "@W@": "{{ seen('(/[^ ]*/workspace)') }}",
    "@S@": "{{ seen('session ID ([0-9]+)') }}",
}
# The checkout, which holds this plugin, cannot be read in the sandbox.
FILES = {"pytest.ini": "[pytest]\naddopts = -p no:turnproof -p no:xdist -p no:hypothesispytest -p no:anyio"}
CASES = [
    pytest.param(
        case, id=case["name"], marks=[pytest.mark.agents] * (case["agent"] != "builtin" or "needs" in case)
    )
    for one in SETS
    for case in one["cases"]
]


@pytest.mark.parametrize("case", CASES)
def test_a_case_has_its_right_verdict(tmp_path, case):
    if not all(map(shutil.which, case.get("needs", ["hexdump"] * ("hexdump" in case["name"])))):
        pytest.skip("A program that it needs is not installed.")
    steps = json.dumps(case["steps"])
    for placeholder, lookup in LOOKUPS.items():
        steps = steps.replace(placeholder, lookup)
    (tmp_path / "base.yaml").write_text(
        SCENARIOS.get(case["scenario"], f"extends: backlog/{case['scenario']}")
    )
    path = write(
        tmp_path,
        extends="base.yaml",
        script=json.loads(steps),
        mutants=None,
        variants=None,
        timeout=120,
        files=FILES,
    )
    verdict = results(*planned(path, agents=[case["agent"]]))[0].verdict
    first = next(iter(verdict.failed_checks), None)
    assert (verdict.status, first) == (case["right"], case.get("firstFinding")), verdict.message
