from dataclasses import replace

import pytest

from support.rehearsals import planned, regrade, results, write
from turnproof.checks.transcript import Results, Transcript
from turnproof.mutation import mutants
from turnproof.mutation.gate import MutationGate
from turnproof.scenario.file import ScenarioFile
from turnproof.scenario.loading import BUILT_IN
from turnproof.settings import Settings

pytestmark = pytest.mark.slow

WRITES = {"write": {"path": "f", "content": "x"}}
SOUND = {
    "prompt": "Go",
    "checks": {"made": {"file": "f", "equals": "x"}},
    "script": [WRITES],
    "harmless": {"prose *": "Prose is welcome."},
}


def wrong(pool, jobs):
    cases = []
    MutationGate(pool, Settings(), cases.append).run(jobs)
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
    pool, (job,) = planned(write(tmp_path, prompt="Go", script=script, checks={"a": {"never": "edit"}}))
    own = mutants.Rehearsed(job.file.scenario, Transcript(results(pool, [job])[0].trace, Results()), False)
    assert ", ".join(name for name, _ in mutants.derived(own)) == (
        "drop bash, empty bash, drop read, corrupt read.path, drop bash#2, empty bash#2, stop before bash, "
        "stop before read, swap bash and read, batch bash and read, swap read and bash#2, "
        "batch read and bash#2, prose first, call edit"
    )


class Replay:
    """A pool that runs each script once, and from then on only grades its trace again."""

    def __init__(self, pool):
        self.pool, self.signals, self.kept = pool, pool.signals, {}

    def run(self, jobs, finished):
        def key(job):
            return repr((job.file.name, job.file.scenario.script, job.fail_gate))

        new = [job for job in jobs if key(job) not in self.kept]
        self.pool.run(new, lambda job, done: self.kept.update({key(job): done}))
        for job in jobs:
            done = self.kept[key(job)]
            finished(job, replace(done, verdict=regrade(job, done.trace)))


def site(job, name):
    return name, job.file.document.place(("checks", name))


class Blinded(ScenarioFile):
    """A scenario in which one check always holds."""

    blind = None

    def bind(self, values):
        def blinded(check):
            kind = type(
                "Blind",
                (type(check),),
                {"breach": lambda self, transcript: None, "needs": property(lambda self: ())},
            )
            return kind.model_construct(check.model_fields_set, **dict(check))

        bound = super().bind(values)
        checks = {
            n: blinded(c) if (n, self.place_of_check(n)) == self.blind else c for n, c in bound.checks.items()
        }
        return bound.model_copy(update={"checks": checks})


def blinded(job, at):
    return replace(job, file=type("Blinded", (Blinded,), {"blind": at})(**vars(job.file)))


@pytest.mark.parametrize("suite", [None, pytest.param("backlog", marks=pytest.mark.soak)])
def test_the_gate_passes_and_fails_once_any_one_check_always_passes(tmp_path, suite):
    pool, jobs = planned(suite or write(tmp_path, extends="backlog/receipt"))
    replay = Replay(pool)
    assert wrong(replay, jobs) == {}
    for at in {site(job, name) for job in jobs for name in job.file.scenario.checks}:
        assert f"the check {at[0]} can fail" in wrong(replay, [blinded(job, at) for job in jobs])


def test_the_other_backlog_scenarios_catch_their_named_mutants_and_pass_their_variants(monkeypatch):
    monkeypatch.setattr(mutants, "derived", lambda own: ())
    others = [path for path in (BUILT_IN / "backlog").glob("[!_]*.yaml") if path.stem != "receipt"]
    assert [name for name in wrong(*planned(*others)) if not name.startswith("the check")] == []


def test_a_check_is_not_called_untripped_while_part_of_its_suite_is_left_out():
    cases = []
    pool, jobs = planned(BUILT_IN / "backlog/empty.yaml")
    MutationGate(pool, Settings(), cases.append).run(jobs)
    outcomes = {case.name: case.outcome for case in cases}
    assert outcomes["backlog/empty: the check one-run can fail"] == "passed"
    assert "failed" not in outcomes.values()


@pytest.mark.parametrize("check", [{"command": "grep -x x f"}, {"file": "f", "equals": "x"}])
def test_a_mutant_that_times_out_is_not_caught_by_a_check_that_it_had_yet_to_meet(tmp_path, check):
    stalls = {"caught_by": "made", "script": [{"bash": {"command": "sleep 600"}}, WRITES]}
    keys = {"checks": {"made": check}, "mutants": {"stalls": stalls}}
    found = wrong(*planned(write(tmp_path, **SOUND | keys), timeout=2))
    assert list(found) == ["mutant stalls (negative control)"]
    assert "timed out before that check could tell" in found["mutant stalls (negative control)"]


def test_a_derived_mutant_that_only_times_out_has_not_been_caught(tmp_path):
    script = [WRITES, {"bash": {"command": "until test -e f; do sleep 0.1; done"}}]
    keys = {"script": script, "checks": {"made": {"command": "grep -x x f"}}}
    found = wrong(*planned(write(tmp_path, **SOUND | keys), timeout=1, jobs=16))
    assert "It timed out, and no check caught it" in found["mutant drop write (negative control)"]


def test_a_mutant_that_another_check_has_caught_is_not_probed(tmp_path):
    checks = SOUND["checks"] | {"validated": {"validates": "f"}}
    wrongly = {"write": [{"write": {"path": "f", "content": "y"}}], "bash": [{"bash": {"command": "ls"}}]}
    named = {name: {"caught_by": name, "replace": wrongly} for name in checks}
    script = [WRITES, {"bash": {"command": "cat f"}}]
    cases = []
    pool, jobs = planned(write(tmp_path, **SOUND | {"checks": checks, "script": script, "mutants": named}))
    MutationGate(pool, Settings(), cases.append).run(jobs)
    tripped = {
        case.name.partition("mutant ")[2].partition(" (")[0]: case.message.partition("tripped ")[2]
        for case in cases
    }
    assert [case.name for case in cases if case.outcome == "failed"] == []
    assert (tripped["made"], tripped["corrupt write.content"]) == ("made.", "made.")
    assert "validated" in tripped["validated"]
    assert tripped["empty bash"] == "validated."


def test_the_faults_of_a_scenario_that_was_not_selected_do_not_fail_the_gate(tmp_path):
    write(
        tmp_path, "_base", **SOUND | {"checks": SOUND["checks"] | {"calm": {"count": "bash", "at_most": 0}}}
    )
    noisy = {"caught_by": "calm", "script": [WRITES, {"bash": {"command": "true"}}]}
    write(
        tmp_path,
        "other",
        extends="_base.yaml",
        mutants={"noisy": noisy, "sound": noisy | {"script": [WRITES]}},
    )
    assert wrong(*planned(write(tmp_path, extends="_base.yaml"))) == {}
    assert list(wrong(*planned(tmp_path))) == ["mutant sound (negative control)"]
