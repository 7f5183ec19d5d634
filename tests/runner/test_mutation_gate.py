from dataclasses import replace

import pytest

from support.rehearsals import planned, write
from turnproof.runner import mutants
from turnproof.runner.grading import grade
from turnproof.runner.mutation_gate import MutationGate
from turnproof.scenario.loading import BUILT_IN, load

WRITES = {"write": {"path": "f", "content": "x"}}
SOUND = {
    "prompt": "Go",
    "checks": {"made": {"file": "f", "equals": "x"}},
    "script": [WRITES],
    "harmless": {"prose *": "Prose is welcome."},
}


def wrong(pool, jobs):
    cases = []
    MutationGate(pool, cases.append).run(jobs)
    return {case.name.partition(": ")[2]: case.message for case in cases if case.outcome == "failed"}


@pytest.mark.parametrize(
    ("keys", "name", "message"),
    [
        ({"harmless": {}}, "mutant prose first (negative control)", "It survived"),
        (
            {"harmless": {}, "checks": SOUND["checks"] | {"brisk": {"first": "write", "severity": "minor"}}},
            "mutant prose first (negative control)",
            "It survived",
        ),
        ({"variants": {"v": {"replace": {"write": []}}}}, "variant v", "must pass"),
        ({"script": [{"say": "No."}]}, "its own script", "must pass"),
        ({"checks": SOUND["checks"] | {"idle": {"runs": 1}}}, "the check idle can fail", "tripped nowhere"),
        (
            {"mutants": {"m": {"caught_by": "made", "script": [WRITES, {"say": "Hi"}]}}},
            "mutant m (negative control)",
            "`made` must catch it",
        ),
        (
            {"mutants": {"m": {"caught_by": "made", "script": [{"say": "{{ 1 / 0 }}"}]}}},
            "mutant m (negative control)",
            "ended in an error",
        ),
        ({"gates": {"unused": {"answer": "x"}}}, "--fail-gate (negative control)", "`dependency`"),
    ],
)
def test_the_gate_lists_exactly_what_is_wrong(tmp_path, keys, name, message):
    found = wrong(*planned(write(tmp_path, **SOUND | keys)))
    assert list(found) == [name]
    assert message in found[name]


def test_derived_mutants_are_named_for_what_they_do(tmp_path):
    script = [{"bash": {"command": "a"}}, {"read": {"path": "f"}}, {"bash": {"command": "b"}}]
    scenario = load(write(tmp_path, prompt="Go", script=script, checks={"a": {"never": "edit"}})).scenario
    assert ", ".join(name for name, _ in mutants.derived(scenario, scenario.script)) == (
        "drop bash, empty bash, drop read, corrupt read.path, drop bash#2, empty bash#2, stop before bash, "
        "stop before read, swap bash and read, batch bash and read, swap read and bash#2, "
        "batch read and bash#2, prose first, call edit"
    )


class Replay:
    """A pool that runs each script once, and from then on only grades its trace again."""

    def __init__(self, pool):
        self.pool, self.stopping, self.kept = pool, pool.stopping, {}

    def run(self, jobs, finished):
        def key(job):
            return job.file.name, job.file.scenario.script, job.fail_gate

        new = [job for job in jobs if repr(key(job)) not in self.kept]
        self.pool.run(new, lambda done: self.kept.update({repr(key(done.job)): done}))
        for job in jobs:
            done = self.kept[repr(key(job))]
            finished(replace(done, job=job, verdict=grade(job.planned, job.file, done.trace)))


def site(job, name):
    return name, job.file.document.place(("checks", name))


def blinded(job, at):
    def blind(check):
        kind = type("Blind", (type(check),), {"breach": lambda self, transcript: None})
        return kind.model_construct(check.model_fields_set, **dict(check))

    checks = {name: blind(c) if site(job, name) == at else c for name, c in job.file.scenario.checks.items()}
    return replace(job, file=job.file.but(checks=checks))


@pytest.mark.parametrize("suite", [None, pytest.param("backlog", marks=pytest.mark.soak)])
def test_the_gate_passes_and_fails_once_any_one_check_always_passes(tmp_path, suite):
    pool, jobs = planned(suite or write(tmp_path, extends="backlog/receipt"))
    replay = Replay(pool)
    assert wrong(replay, jobs) == {}
    for at in {site(job, name) for job in jobs for name in job.file.scenario.checks}:
        assert f"the check {at[0]} can fail" in wrong(replay, [blinded(job, at) for job in jobs])


def test_the_other_backlog_scenarios_catch_their_named_mutants_and_pass_their_variants(monkeypatch):
    monkeypatch.setattr(mutants, "derived", lambda scenario, script: ())
    others = [path for path in (BUILT_IN / "backlog").glob("[!_]*.yaml") if path.stem != "receipt"]
    assert [name for name in wrong(*planned(*others)) if not name.startswith("the check")] == []


def test_a_check_is_not_called_untripped_while_part_of_its_suite_is_left_out():
    cases = []
    pool, jobs = planned(BUILT_IN / "backlog/empty.yaml")
    MutationGate(pool, cases.append).run(jobs)
    outcomes = {case.name: case.outcome for case in cases}
    assert outcomes["backlog/empty: the check one-run can fail"] == "passed"
    assert "failed" not in outcomes.values()
