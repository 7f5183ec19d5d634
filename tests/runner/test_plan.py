import json

import pytest
from click.testing import CliRunner

from support.live import ANSWERS, DUTIFUL, Project, assert_complete, worker
from support.provider import FakeProvider, in_turn
from turnproof import api
from turnproof.cli import main
from turnproof.runner.plan import plan_share
from turnproof.settings.loading import load_settings

pytestmark = pytest.mark.slow

MATRIX = """
[[matrix]]
agents = ["builtin", "pi"]
models = ["openai/a", "anthropic/b"]
repeat = 2
exclude = [{ agent = "pi", model = "openai/a" }, { model = "anthropic/b", scenario = "two" }]
"""


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda settings="": Project(tmp_path, settings, one=ANSWERS, two=ANSWERS)


def test_plan_lists_the_attempts_and_hands_the_matrix_to_the_workflow(project, tmp_path):
    project(MATRIX)
    result = CliRunner().invoke(main, ["plan", "--json"], env={"GITHUB_OUTPUT": str(tmp_path / "output")})
    assert json.loads(result.stdout)["include"] == [
        {"entry": 1, "agent": "builtin", "model": "openai/a", "key": "OPENAI_API_KEY"},
        {"entry": 2, "agent": "builtin", "model": "anthropic/b", "key": "ANTHROPIC_API_KEY"},
        {"entry": 3, "agent": "pi", "model": "anthropic/b", "key": "ANTHROPIC_API_KEY"},
    ]
    assert "2 x scenarios/two  builtin  openai/a\n8 attempts" in result.stderr
    assert (tmp_path / "output").read_text() == f"matrix={result.stdout}"


@pytest.mark.parametrize(
    ("settings", "told"),
    [
        ("", "The matrix is empty"),
        ('[[matrix]]\nmodels = ["openai/a"]\nexclude = [{agent = "builtin"}]', "leave nothing to run"),
        (f"[[matrix]]\nmodels = {[f'openai/{n}' for n in range(257)]}", "257 entries, and GitHub allows 256"),
    ],
    ids=["none", "all-excluded", "oversized"],
)
def test_a_matrix_that_github_would_refuse_is_explained(project, settings, told):
    project(settings)
    result = CliRunner().invoke(main, ["plan"])
    assert (result.exit_code, told in result.stderr) == (2, True)


@pytest.mark.parametrize(
    ("shares", "sizes"),
    [
        ([{"shard": (i, 3)} for i in (1, 2, 3)], [3, 3, 2]),
        ([{"shard": (i, 9)} for i in range(1, 10)], [1] * 8 + [0]),
        ([{"entry": i} for i in (1, 2, 3)], [4, 2, 2]),
    ],
)
def test_shares_carry_the_whole_plan_and_run_each_attempt_once(project, shares, sizes):
    project(MATRIX)
    whole = api.plan(api.Options(matrix=True))
    works = [plan_share(api.Options(matrix=True, **share), load_settings()) for share in shares]
    assert all(work.plan == whole for work in works)
    assert [len(work.jobs) for work in works] == sizes
    assert sorted(job.planned.name for w in works for job in w.jobs) == sorted(p.name for p in whole.attempts)


@pytest.mark.parametrize(("entrys", "scenarios", "code"), [(0.75, None, 0), (0.8, None, 1), (0.5, 1, 1)])
def test_a_minimum_pass_rate_decides_the_exit_code_and_junit_alike(
    tmp_path, monkeypatch, entrys, scenarios, code
):
    monkeypatch.chdir(tmp_path)
    settings = f'[[matrix]]\nmodels = ["compatible/m"]\nrepeat = 4\nmin_pass_rate = {entrys}'
    Project(tmp_path, settings, work=ANSWERS | {"min_pass_rate": scenarios})
    with FakeProvider(in_turn("No.", "Done.")) as provider:
        ran = api.run(api.Options(matrix=True, base_url=provider.url, jobs=1))
    counts = assert_complete(ran.artifacts)["counts"]
    assert (ran.exit_code, counts["failed"], counts["forgiven"]) == (code, 1, 1 - code)


def test_each_revision_of_the_contract_is_sent_and_reported_apart(project, tmp_path):
    project()
    (tmp_path / "lax.txt").write_text("Do as you {{ like }}.")

    def model(body):
        lax = "Do as you {{ like }}." in json.dumps(body["messages"])
        return worker(*DUTIFUL[: 1 if lax else None])(body)

    with FakeProvider(model) as provider:
        selection = {"targets": ["backlog"], "scenarios": ["receipt"], "contracts": ["built-in", "lax.txt"]}
        ran = api.run(api.Options(**selection, models=["compatible/m"], base_url=provider.url))
    assert [(a.revision, a.status) for a in ran.report.attempts] == [(None, "passed"), ("lax", "failed")]
    assert "contract-sent" in ran.report.attempts[1].passed_checks
    assert "| Revision | Scenario |" in (ran.artifacts / "summary.md").read_text()


def test_a_revision_reaches_a_prompt_that_uses_the_contract_and_is_refused_where_none_does(tmp_path):
    (tmp_path / "new.txt").write_text("Be brief.")
    told = {"checks": {"told": {"sent": ["Be brief."]}}, "script": []}
    uses = told | {"values": {"rules": "{{ contract }}"}, "prompt": "{{ rules }} Go."}
    run = Project(tmp_path, uses=uses, plain=ANSWERS | {"script": []})
    revised = ("run", "--model", "scripted", "--contract", "new.txt", "--json", "--scenario")
    assert run(*revised, "uses").attempt.items() >= {"revision": "new", "status": "passed"}.items()
    assert "--contract needs a scenario" in run(*revised, "plain").stderr


def test_one_cell_cannot_have_two_minimum_pass_rates(project):
    project("".join(f'[[matrix]]\nmodels = ["openai/a"]\nmin_pass_rate = {rate}\n' for rate in (0.3, 0.9)))
    with pytest.raises(api.UsageError, match="different minimum pass rates"):
        api.plan(api.Options(matrix=True))


def test_every_entry_of_the_matrix_gets_the_same_text_from_a_command(project):
    entries = "".join(f'[[matrix]]\nmodels = ["openai/{name}"]\n' for name in "ab")
    project(entries).write("one", ANSWERS | {"prompt": {"command": "echo >> runs; wc -l < runs"}})
    jobs = plan_share(api.Options(matrix=True, scenarios=["one"]), load_settings()).jobs
    assert [job.file.scenario.prompt.strip() for job in jobs] == ["1", "1"]


def test_a_judge_history_that_the_host_would_refuse_is_refused_first(project):
    project("judge_history = 500")
    with pytest.raises(api.UsageError, match="judge_history"):
        load_settings()
