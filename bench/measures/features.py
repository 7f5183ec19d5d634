"""Cases, arms, turns and fakes as whole processes, each on a small input and a large one."""

import json
from collections.abc import Iterator
from typing import Any

from figures import Figure
from jobs import Job, printing
from rig import TURNPROOF, Rig

ARMS = '[arms.old]\nfiles = { "AGENTS.md" = "Old." }\n[arms.new]\nfiles = { "AGENTS.md" = "New." }\n'


def features(rig: Rig) -> Iterator[Figure]:
    """Rehearsals of 2 and 500 cases, also under two arms; 2 and 200 turns; 2 and 1,000 runs of a fake."""
    small, large = _jobs(rig, 2, 2, 2), _jobs(rig, rig.size(500), rig.size(200), rig.size(1000))
    yield from rig.time([job for pair in zip(small, large, strict=True) for job in pair], warm=small)


def _jobs(rig: Rig, cases: int, turns: int, runs: int) -> list[Job]:
    def job(label: str, attempts: int, scenario: dict[str, Any], *more: str) -> Job:
        folder = rig.folder()
        (folder / "turnproof.toml").write_text(ARMS)
        (folder / "cases.csv").write_text("name,word\n" + "".join(f"c{n},w{n}\n" for n in range(cases)))
        (folder / "job.yaml").write_text(json.dumps(scenario))
        argv = [TURNPROOF, "run", "job.yaml", "--model", "scripted", *more]
        return Job(label, argv, printing(f"{attempts} passed of {attempts}"), cwd=folder)

    table = {
        "cases": "cases.csv",
        "prompt": "Say {{ word }}.",
        "checks": {"said": {"answer": ["{{ word }}"]}},
        "script": [{"say": "{{ word }}"}],
    }
    conversation = {
        "turns": [{"say": "Go on.", "checks": {"acts": {"count": "bash", "exactly": 1}}}] * turns,
        "max_steps": 2 * turns,
        "script": [{"bash": {"command": "date > now"}}],
    }
    faking = {
        "prompt": "List them.",
        "fakes": {"gh": [{"stdout": "[]"}]},
        "checks": {"ran": {"count": "gh", "exactly": runs}},
        "script": [{"bash": {"command": f"for n in $(seq {runs}); do gh pr view $n; done"}}],
    }
    return [
        job(f"{cases:,} cases", cases, table),
        job(f"{cases:,} cases under two arms", 2 * cases, table, "--arm=old", "--arm=new"),
        job(f"{turns:,} turns", 1, conversation),
        job(f"{runs:,} runs of a fake", 1, faking),
    ]
