"""Runs against a baseline, and resumed runs, on a local server."""

import json
import shlex
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from support.live import ANSWERS, Project, assert_complete, by_model
from support.provider import FakeProvider, Status, in_turn
from turnproof import api
from turnproof.redaction.redact import Redactor
from turnproof.reports.baselines import accept, read_baseline
from turnproof.reports.merge import merge
from turnproof.reports.movement import overall
from turnproof.reports.recovery import rebuild
from turnproof.reports.report import Report
from turnproof.runner.plan import plan_share
from turnproof.runner.repeating import command_for

pytestmark = pytest.mark.slow


@pytest.fixture
def models():
    return {name: in_turn("Done.") for name in "abc"}


@pytest.fixture
def provider(models):
    with FakeProvider(by_model(models)) as server:
        yield server


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Project(tmp_path, work=ANSWERS)


@pytest.fixture
def run(project, provider):
    def running(names="a", **options):
        named = [f"compatible/{name}" for name in names]
        return api.run(api.Options(models=named, base_url=provider.url, jobs=1, **options))

    return running


def with_baseline(run, names):
    """A folder whose report has 76 passes and 4 failures for each model."""
    folder = run(names, out=Path("base")).artifacts
    report = Report.read(folder / "report.json")
    attempts = [
        attempt.model_copy(update={"repeat": n, "status": "passed" if n > 4 else "failed"})
        for attempt in report.attempts
        for n in range(1, 81)
    ]
    (folder / "report.json").write_text(report.replacing(attempts=tuple(attempts)).model_dump_json())
    return folder


def test_attempts_are_added_only_in_doubt_and_shards_agree(run, models, tmp_path):
    options = {"baseline": with_baseline(run, "abc"), "repeat": 3, "max_repeat": 12}
    models |= {"b": in_turn("No.", "Done."), "c": in_turn("Done.", "Done.", "No.")}
    shards = [run("abc", shard=(index, 2), out=Path("shards"), **options) for index in (1, 2)]
    assert [shard.exit_code for shard in shards] == [1, 0]
    report, folder = merge([tmp_path / "shards"], tmp_path / "merged", Redactor())
    assert [(cell.attempts, cell.ruling) for cell in report.cells] == [
        (3, None),
        (10, "noise"),
        (6, "regression"),
    ]
    assert assert_complete(folder)["regressions"][0]["model"] == "compatible/c"
    nights = [cell["nights"][-1] for cell in json.loads((folder / "baseline.json").read_text())["cells"]]
    assert [(n["passed"], n["failed"], n["use"]) for n in nights] == [
        (3, 0, "counted"),
        (2, 1, "counted"),
        (2, 4, "red"),
    ]


def test_a_budget_that_ends_in_doubt_is_an_error_which_resume_settles(run, models, provider):
    options = {"baseline": with_baseline(run, "a"), "repeat": 3, "max_repeat": 12}
    models["a"] = in_turn("No.", "Done.")
    stopped = run(max_tokens=45, **options)
    assert (stopped.exit_code, stopped.report.cells[0].errors) == (3, {"budget": 3})
    resumed = api.run(api.Options(resume=stopped.artifacts, max_tokens=1000))
    assert (resumed.exit_code, resumed.report.tally) == (
        0,
        "9 passed, 1 failed (1 within the baseline's noise) of 10",
    )
    assert len(provider.requests) == 1 + 10


def test_resume_repeats_errors_and_never_a_failure(run, models, provider, tmp_path):
    models["a"] = in_turn("Done.", "No.", Status(400), Status(400), "No.", "Done.")
    first = run(repeat=4)
    second = api.run(api.Options(resume=first.artifacts))
    assert [attempt.status[0] for attempt in second.report.attempts] == list("pffp")
    assert "this was the error provider" in second.report.attempts[2].notes[-1]
    assert all((second.artifacts / attempt.trace_file).is_file() for attempt in second.report.attempts)

    again = api.run(api.Options(resume=first.artifacts))
    assert (again.report.attempts, len(provider.requests)) == (second.report.attempts, 6)
    assert (
        str(merge([Path(".artifacts")], tmp_path / "merged", Redactor())[0].counts)
        == "2 passed, 2 failed of 4"
    )


def test_a_killed_run_is_resumed_from_its_journal_on_another_machine(run, models, provider):
    models["a"] = in_turn("No.", "Done.")
    killed = run(repeat=3)
    shutil.rmtree(killed.evidence)
    (killed.artifacts / "report.json").unlink()
    journal = killed.artifacts / "verdicts.jsonl"
    journal.write_text("".join(journal.read_text().splitlines(keepends=True)[:2]))
    with pytest.raises(api.UsageError, match="give them again"):
        api.run(api.Options(resume=killed.artifacts))
    resumed = run(repeat=3, resume=killed.artifacts)
    assert ([a.status[0] for a in resumed.report.attempts], len(provider.requests)) == (list("fpp"), 5)


def test_an_edited_scenario_is_not_resumed(run, project):
    first = run()
    project.write("work", ANSWERS | {"prompt": "Do more."})
    with pytest.raises(api.UsageError, match="was edited"):
        api.run(api.Options(resume=first.artifacts))


@pytest.mark.parametrize(
    ("options", "message"),
    [({"max_repeat": 9}, "needs --baseline"), ({"baseline": Path("absent")}, "not a folder")],
)
def test_bad_usage_starts_nothing(run, provider, options, message):
    with pytest.raises(api.UsageError, match=message):
        run(**options)
    assert not provider.requests


ARMS = 'arms.old.files = {{ "A.md" = "{}" }}\narms.new.files = {{ "A.md" = {{ file = "A.md" }} }}\n'
TABLE = ANSWERS | {
    "prompt": "{{ ask }}",
    "cases": [{"name": "it's one", "ask": "1"}, {"name": "-two", "ask": "2"}],
}


def test_only_the_edited_case_or_arm_gets_another_fingerprint(project, tmp_path_factory, monkeypatch):
    def marks():
        plan = api.plan(
            api.Options(models=["compatible/a"], arms=["old", "new"], base_url="http://127.0.0.1:1")
        )
        return {(planned.case, planned.arm): planned.fingerprint for planned in plan.attempts}

    def changed(scenario=TABLE, old="old", new="new", fixture="x"):
        Project(Path.cwd(), ARMS.format(old), work=scenario | {"fixture": "fixture"})
        Path("scenarios/fixture").mkdir(exist_ok=True)
        Path("scenarios/fixture/file").write_text(fixture)
        Path("A.md").write_text(new)
        return {key for key, mark in marks().items() if mark != before.get(key)}

    before = {}
    assert len(changed()) == 4
    before = marks()
    monkeypatch.chdir(tmp_path_factory.mktemp("elsewhere"))
    assert changed(TABLE | {"description": "Reworded.", "min_pass_rate": 0.5}) == set()
    row = TABLE | {"cases": [TABLE["cases"][0], {"name": "-two", "ask": "3"}]}
    assert changed(row) == {("-two", "old"), ("-two", "new")}
    assert changed(old="edited") == {("it's one", "old"), ("-two", "old")}
    assert changed(new="edited") == {("it's one", "new"), ("-two", "new")}
    assert len(changed(fixture="y")) == len(changed(TABLE | {"max_steps": 9})) == 4


def test_a_failures_command_repeats_its_cell(project, run, models):
    Project(project.path, 'arms.old.env = { A = "1" }\narms.new = {}', work=TABLE)
    models["a"] = in_turn("No.")
    for failure in run(arms=["old", "new"]).report.attempts[::3]:
        _, *arguments = shlex.split(failure.command)
        again = project(*arguments, "--json").attempt
        assert (again["case"], again["arm"], again["status"]) == (failure.case, failure.arm, "failed")


def test_a_command_names_the_contracts_file_and_no_key(project, provider):
    Path("my rules.txt").write_text("Be brief.")
    options = api.Options(targets=["backlog/receipt"], models=["compatible/a"], contracts=["my rules.txt"])
    ran = api.run(replace(options, base_url=f"{provider.url}?key=hush"))
    assert ran.report.attempts[0].command == (
        "turnproof run backlog/receipt --agent builtin --model compatible/a "
        "--contract 'my rules.txt' --base-url URL"
    )
    assert not (ran.evidence / "options.json").exists()


@pytest.mark.parametrize("url", ["http://a:hush@host/v1", "https://host/hush/v1", "https://host/v1#hush"])
def test_a_server_whose_address_may_hold_a_key_is_not_named(project, url):
    options = api.Options(models=["compatible/a"], base_url="http://127.0.0.1:1/v1")
    [job] = plan_share(options, api.Settings()).jobs
    assert command_for(job, options).endswith("--base-url http://127.0.0.1:1/v1")
    assert command_for(job, replace(options, base_url=url)).endswith("--base-url URL")


def test_an_accepted_baseline_outlasts_a_rebuild_and_a_later_run_that_had_none(run, models):
    models["a"] = in_turn("Done.", "No.")
    red = run(baseline=with_baseline(run, "a"), repeat=9).artifacts
    assert accept(red, [])[0]
    accepted = read_baseline(red)
    rebuild(red, red.parent)
    assert read_baseline(red) == accepted
    run()
    assert read_baseline(red.parent) == accepted


def test_an_outage_is_not_called_free_of_regressions(run, models):
    models["a"] = in_turn("Done.", Status(400))
    report = run(baseline=with_baseline(run, "a")).report
    assert overall(report) == "1 cell had no result, and could not be judged."
