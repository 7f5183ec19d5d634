"""The table in docs/agents.md, proved on the real agents."""

import re

import pytest

from support.agents import bash, rehearsal
from support.command import CHECKOUT, turnproof
from turnproof.runner.start_caches import LEAST_ATTEMPTS

pytestmark = pytest.mark.agents
TABLE = (CHECKOUT / "docs/agents.md").read_text().partition("| Rehearsal |")[2].partition("\n\n")[0]
HEADER, _, *ROWS = ([cell.strip(" `") for cell in line.strip("| ").split("|")] for line in TABLE.splitlines())
CLAIMS = [
    pytest.param(agent, suite, set(re.findall(r"`([\w-]+)", claim)), id=f"{agent}-{suite}")
    for suite, *claims in ROWS
    for agent, claim in zip(HEADER, claims, strict=True)
]


@pytest.mark.parametrize(("agent", "suite", "unsupported"), CLAIMS)
def test_an_agent_passes_exactly_the_scenarios_that_the_docs_claim(tmp_path, agent, suite, unsupported):
    ran = turnproof(
        "run", suite, "--agent", agent, "--model", "scripted", "--jobs", 2, "--json", cwd=tmp_path
    )
    others = {a["scenario"].split("/")[1]: a["cause"] for a in ran.attempts if a["status"] != "passed"}
    assert others == dict.fromkeys(unsupported, "unsupported"), ran.stderr
    assert all("files" in a["protections"] for a in ran.attempts if a["status"] == "passed")


def test_every_mutant_of_the_receipt_is_caught_on_pi(tmp_path):
    ran = turnproof("gate", "backlog/receipt", "--agent", "pi", "--jobs", 2, cwd=tmp_path)
    assert ran.code == 0, ran.output


def test_many_attempts_each_get_their_own_copy_of_the_cache_that_pi_made_as_it_started(tmp_path):
    spoils = (
        'cd "$TMPDIR/node-compile-cache" && test ! -e mine && test -n "$(ls */)" && rm -r ./* && touch mine'
    )
    scenario = {
        "prompt": "Go.",
        "checks": {"fresh": {"count": "bash", "exactly": 1}},
        "script": [bash(spoils)],
    }
    ran = rehearsal(tmp_path, "pi", scenario, "--repeat", LEAST_ATTEMPTS, "--jobs", 2)
    assert [attempt["status"] for attempt in ran.attempts] == ["passed"] * LEAST_ATTEMPTS
