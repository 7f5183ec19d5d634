import json

import pytest
from click.testing import CliRunner

from support.cells import cell, report_of, with_added
from turnproof.cli import main


@pytest.fixture
def compare(tmp_path):
    def run(base, new, *options):
        for folder, cells in (("base", base), ("out/20270101", new)):
            (tmp_path / folder).mkdir(parents=True, exist_ok=True)
            if cells:
                (tmp_path / folder / "report.json").write_text(report_of(*cells).model_dump_json())
        return CliRunner().invoke(main, ["compare", str(tmp_path / "base"), str(tmp_path / "out"), *options])

    return run


def test_a_regression_names_its_cell_and_check_and_exits_1(compare):
    result = compare([cell(10), cell(1, scenario="gone")], [cell(1, 9, 2), cell(1, scenario="added")])
    assert result.exit_code == 1
    assert result.stdout.splitlines() == [
        "Regressions",
        "  backlog/receipt [builtin, compatible/m]: 10/10 -> 1/10 (errors apart: 2 provider), "
        "mostly on validated (adjusted p = 0.00012)",
        "Only in the base",
        "  gone [builtin, compatible/m]: 1/1",
        "Only in the new run",
        "  added [builtin, compatible/m]: 1/1",
        "1 regression, 0 improvements, 0 within noise, 2 on one side only.",
    ]


def test_too_few_attempts_are_said_with_the_number_needed(compare):
    result = compare([cell(2)], [cell(0, 2)])
    assert result.exit_code == 0
    assert "too few attempts to tell" in result.stdout
    assert "--repeat 4" in result.stdout


def test_json_stands_alone_while_markdown_joins_the_job_summary(compare, tmp_path, monkeypatch):
    summary = tmp_path / "job.md"
    summary.write_text("earlier")
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(summary))
    printed = json.loads(compare([cell(10)], [cell(0, 10)], "--json").stdout)
    assert (printed["schemaVersion"], printed["cells"][0]["change"]) == (1, "regression")
    assert summary.read_text().startswith("earlier\n## ❌")
    assert "| 10/10 | 0/10 | `validated` |" in summary.read_text()


def test_a_name_cannot_issue_a_workflow_command(compare):
    name = "::error::a\n::error::b ##[error]c\x1b[2J"
    output = compare([cell(9, scenario=name)], [cell(0, 9, scenario=name, check=name)]).stdout
    assert not any(line.lstrip().startswith("::") for line in output.splitlines())
    assert "##[" not in output
    assert "\x1b" not in output


def test_a_folder_without_a_report_is_a_usage_error(compare):
    result = compare(None, [cell(1)])
    assert result.exit_code == 2
    assert "holds no report.json" in result.stderr


def test_a_folder_of_several_runs_is_refused_not_guessed_at(compare, tmp_path):
    (tmp_path / "out/other").mkdir(parents=True)
    (tmp_path / "out/other/report.json").write_text(report_of(cell(1)).model_dump_json())
    result = compare([cell(1)], [cell(1)])
    assert result.exit_code == 2
    assert "holds 2 runs" in result.stderr


def test_an_unwritable_job_summary_is_not_taken_for_a_regression(compare, tmp_path, monkeypatch):
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(tmp_path / "absent/job.md"))
    result = compare([cell(5)], [cell(5)])
    assert result.exit_code == 0
    assert "Cannot add to the job summary" in result.stderr


@pytest.mark.parametrize("axis", ["model", "agent", "arm"])
def test_two_values_of_an_axis_are_compared_within_one_run(tmp_path, axis):
    cells = [
        cell(*counts, scenario=f"s/{n}", **{axis: name})
        for n in range(9)
        for name, counts in (("a", (2,)), ("b", (0, 2)))
    ]
    (tmp_path / "report.json").write_text(report_of(*cells).model_dump_json())
    worse, better, unknown, once = (
        CliRunner().invoke(main, ["compare", str(tmp_path), *(f"--{axis}={name}" for name in names)])
        for names in ("ab", "ba", "ax", "a")
    )
    assert [result.exit_code for result in (worse, better, unknown, once)] == [1, 0, 2, 2]
    assert worse.stdout.startswith(f"From the {axis} a to the {axis} b:\nRegressions\n  9 cells [")
    assert "18/18 -> 0/18" in worse.stdout and "It has: a, b." in unknown.stderr


@pytest.mark.parametrize(
    "new",
    [cell(5, scenario="other"), cell(5, rehearsal=True), cell(0, 0, 5)],
    ids=["another-cell", "a-rehearsal", "only-errors"],
)
def test_it_is_not_green_when_nothing_was_compared(compare, tmp_path, monkeypatch, new):
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(tmp_path / "job.md"))
    result = compare([cell(5)], [new])
    assert (result.exit_code, "so nothing was compared" in result.stdout) == (3, True)
    assert "--repeat" not in result.stdout
    assert "## ⚠️" in (tmp_path / "job.md").read_text()


def test_attempts_that_were_added_in_doubt_are_said_to_be_left_out(tmp_path):
    report = with_added(cell(4, 6), first=5)
    (tmp_path / "report.json").write_text(report.model_dump_json())
    out = CliRunner().invoke(main, ["compare", str(tmp_path), str(tmp_path)]).stdout
    assert "4/5 -> 4/5" in out and "Left out: 10 attempts" in out
