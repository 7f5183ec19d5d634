import json
import os
import random
import subprocess
import sys

import pytest

from support.live import DUTIFUL, Project, assert_complete, worker
from support.provider import Dropped, FakeProvider, Status

# What is left is counted in the process that ran the attempts, since its exit would hide a leak.
RUNS = """
import json, sys, psutil
from turnproof import api

def left(repeat):
    api.run(api.Options(targets=["backlog"], scenarios=["receipt"], models=["compatible/m"],
                        base_url=sys.argv[1], repeat=repeat, jobs=32))
    me = psutil.Process()
    family = [me, *me.children(recursive=True)]
    return [len(family), sum(p.num_fds() for p in family), sum(len(p.net_connections()) for p in family)]

print(json.dumps([left(1), left(500)]))
"""


@pytest.mark.soak
def test_500_attempts_through_faults_get_500_verdicts_and_leave_nothing(tmp_path):
    project, temp = Project(tmp_path / "project"), tmp_path / "temp"
    temp.mkdir()
    good, dice = worker(*DUTIFUL), random.Random(0)
    faults = [Status(429, headers={"retry-after": "0"}), Status(500), Dropped(), Dropped("Half a")]
    with FakeProvider(lambda body: dice.choice(faults) if dice.random() < 0.25 else good(body)) as provider:
        printed = subprocess.check_output(
            [sys.executable, "-c", RUNS, provider.url],
            cwd=project.path,
            env=os.environ | {"TMPDIR": str(temp)},
        )
    after_one, after_all = json.loads(printed)
    attempts = assert_complete(project.artifacts)["attempts"]
    assert len(attempts) == 500
    assert {attempt["cause"] for attempt in attempts} <= {None, "provider"}
    assert sum(attempt["status"] == "passed" for attempt in attempts) > 475
    assert sum(attempt["retries"] for attempt in attempts) > 500
    assert after_all == [*after_one[:2], 0]
    assert not list(temp.iterdir())
