"""Nights against a baseline, from made-up verdicts."""

import json
from xml.etree import ElementTree

import pytest

from support.cells import cell, finding, report_of, with_added
from turnproof.errors import UsageError
from turnproof.redaction.redact import Redactor
from turnproof.reports import closing, junit, summary
from turnproof.reports.baselines import accept, read_baseline
from turnproof.reports.history import EMPTY, Baseline
from turnproof.reports.merge import merge


def history(*cells):
    return report_of(*cells).next_baseline


def night(baseline, *cells):
    """JUnit always agrees with the exit code."""
    report = report_of(*cells, baseline=baseline)
    suite = ElementTree.fromstring(junit.render(report))
    assert (suite.get("failures") != "0") == (report.exit_code == 1)
    assert (suite.get("failures") == suite.get("errors") == "0") == (report.exit_code == 0)
    return report


def in_a_row(baseline, *nights):
    reports = []
    for cells in nights:
        reports.append(night(baseline, *cells))
        baseline = Baseline.model_validate_json(reports[-1].next_baseline.model_dump_json())
    return reports


def many(count, *counts, start=0, **fields):
    return [cell(*counts, scenario=f"s/{n}", **fields) for n in range(start, start + count)]


def saved(folder, report):
    folder.mkdir(parents=True)
    (folder / "report.json").write_text(report.model_dump_json())
    return folder


@pytest.mark.parametrize(
    ("base", "tonight", "minimum", "ruling", "code"),
    [
        ((76, 4), (4, 1), None, "noise", 0),
        ((76, 4), (1, 4), None, "regression", 1),
        ((76, 4), (1, 4), 0.2, "regression", 1),
        ((76, 4), (4, 1), 0.9, "below-minimum", 1),
        ((76, 4), (4, 1, 1), None, "noise", 3),
        ((76, 4), (0, 0, 5), None, None, 3),
        ((76, 4), (0, 1), None, "noise", 0),
        ((2, 0), (0, 2), None, "too-few", 1),
        ((0, 9), (0, 9), None, "no-baseline", 1),
        ((0, 0, 9), (4, 1), None, "no-baseline", 1),
        ((0, 0, 9), (4, 1), 0.8, "minimum", 0),
    ],
)
def test_one_cell(base, tonight, minimum, ruling, code):
    report = night(history(cell(*base)), cell(*tonight, min_pass_rate=minimum))
    assert (report.cells[0].ruling, report.exit_code) == (ruling, code)


def test_a_slump_that_no_cell_shows_alone_is_found_over_the_model():
    base = history(*many(24, 76, 4), *many(24, 76, 4, model="other"))
    report = night(
        base, *many(24, 4, 1), *many(23, 5, model="other"), cell(4, 1, scenario="s/23", model="other")
    )
    [found] = report.regressions
    assert (found.kind, found.model, found.check, str(found.new)) == (
        "model",
        "compatible/m",
        "validated",
        "96/120",
    )
    assert report.counts.forgiven == 1
    for text in (summary.render(report), "\n".join(closing.lines(report))):
        assert text.index("96/120 (80%)") < text.index("within the noise of 76/80")


def test_a_check_that_starts_to_fail_is_found_though_the_pass_rate_holds():
    base = history(*many(12, 64, 16, check="old"))
    [found] = night(base, *many(12, 4, 1, check="new")).regressions
    assert (found.kind, found.check) == ("check", "new")
    minor = {
        "failed_checks": ("old", "tidy"),
        "findings": (finding("old"), finding("tidy", severity="minor")),
    }
    assert night(base, *many(12, 4, 1, **minor)).exit_code == 0


def test_a_collapse_is_red_even_among_too_many_cells_to_prove_it():
    report = night(history(*many(24, 9)), *many(1, 0, 3), *many(23, 3, start=1))
    assert (report.cells[0].ruling, report.exit_code) == ("too-few", 1)


def test_a_red_night_that_a_cell_has_recovered_from_is_not_accepted():
    def cells(a, b):
        return [cell(a, 9 - a, scenario="a"), cell(b, 9 - b, scenario="b"), cell(9, scenario="c")]

    *_, last = in_a_row(
        history(*cells(9, 9)), cells(0, 9), cells(9, 0), [cell(errors=9, scenario=s) for s in "abc"]
    )
    assert [str(c.periods[0]) for c in last.next_baseline.accepting().cells] == ["9/9", "0/9", "9/9"]


def test_a_shard_finds_no_more_than_the_merge():
    cells = [*many(4, 3, 2), *many(20, 5, start=4)]
    whole = night(history(*many(24, 76, 4)), *cells)
    shard = whole.replacing(attempts=whole.attempts[:20], shard={"index": 1, "of": 6})
    assert (whole.exit_code, shard.exit_code) == (0, 0)


def test_a_red_night_and_an_outage_do_not_become_the_baseline():
    base = history(cell(20))
    reports = in_a_row(base, [cell(0, 20)], [cell(errors=20)], [cell(0, 20)], [cell(10, 0, 10)], [cell(20)])
    assert [report.exit_code for report in reports] == [1, 3, 1, 3, 0]
    assert str(reports[-1].cells[0].baseline) == "20/20"
    assert "| 20/20 0/20 error 0/20 10/10 20/20 |" in summary.render(reports[-1])


def test_a_cell_gets_its_first_baseline_from_its_own_first_green_night():
    cells = [cell(5, scenario="good"), cell(0, 5, scenario="broken")]
    *_, last = in_a_row(EMPTY, cells, cells, [cell(4, 1, scenario="good"), cells[1]])
    assert [c.ruling for c in last.cells] == ["noise", "no-baseline"]


def test_a_slow_drift_is_red_and_a_recovery_is_green():
    others = many(23, 20)
    nights = ([cell(n, 20 - n), *others] for n in (20, 17, 16, 15, 20))
    reports = in_a_row(history(cell(79, 1), *others), *nights)
    assert [report.exit_code for report in reports] == [0, 0, 1, 1, 0]
    assert reports[2].regressions[0].nights > 1


def test_the_history_stays_small_and_keeps_its_first_nights():
    *_, last = in_a_row(EMPTY, *[[cell(20)]] * 40)
    [kept] = last.next_baseline.cells
    assert (len(kept.nights), str(kept.earlier)) == (14, "200/200")


def test_an_improvement_becomes_the_level_to_hold():
    *_, last = in_a_row(history(cell(100, 100)), *[[cell(5)]] * 16, [cell(5, 5)])
    assert last.exit_code == 1


def test_an_edited_cell_starts_afresh_and_one_of_0_1_0_does_not():
    for before, code in (("a", 1), ("b", 0), (None, 0)):
        report = night(history(cell(40, 40, fingerprint=before)), cell(3, 2, fingerprint="b"))
        assert (report.exit_code, "(edited)" in summary.render(report)) == (code, bool(code))


def test_accepting_changes_only_what_was_red(tmp_path):
    tonight = [cell(0, 9, scenario="s/a"), cell(0, 9, scenario="s/b"), cell(9, scenario="s/c")]
    base = history(*(cell(40, scenario=f"s/{name}") for name in "abc"))
    folder = saved(tmp_path / "night", night(base, *tonight))
    assert [c.scenario for c in accept(folder, ["a"])[0]] == ["s/a"]
    after = night(read_baseline(tmp_path), *tonight)
    assert [(c.ruling, str(c.baseline)) for c in after.cells] == [
        ("noise", "0/9"),
        ("regression", "40/40"),
        (None, "40/40"),
    ]


@pytest.mark.parametrize("judged_by", [{"min_pass_rate": 0.7}, {}])
@pytest.mark.parametrize("order", [1, -1])
def test_a_rerun_cannot_dilute_a_red_cell(tmp_path, judged_by, order):
    baseline = None if judged_by else history(cell(19, 1))
    for name, counts in zip("ab", [(6, 4), (10, 0)][::order], strict=True):
        saved(
            tmp_path / "in" / name, report_of(cell(*counts, invocation=name, **judged_by), baseline=baseline)
        )
    assert report_of(cell(16, 4, **judged_by), baseline=baseline).exit_code == 0
    assert merge([tmp_path / "in"], tmp_path / "out", Redactor())[0].exit_code == 1


def test_nor_can_the_attempts_that_a_rerun_added(tmp_path):
    judged_by = {"min_pass_rate": 0.7, "max_repeat": 20}
    plan, baseline = report_of(cell(5, **judged_by)).plan, history(cell(68, 12))
    for name, attempts in (("a", cell(6, 4, **judged_by)), ("b", cell(20, **judged_by))):
        named = [attempt.model_copy(update={"invocation": name}) for attempt in attempts]
        saved(tmp_path / "in" / name, report_of(named, baseline=baseline).replacing(plan=plan))
    [merged] = merge([tmp_path / "in"], tmp_path / "out", Redactor())[0].cells
    assert (merged.attempts, merged.ruling) == (30, "below-minimum")


def test_a_run_that_ended_in_doubt_is_not_green():
    report = night(history(cell(76, 4)), cell(3, 2, max_repeat=40))
    assert (report.exit_code, report.next_baseline.cells[0].nights[-1].use) == (3, "held")
    assert "is in doubt" in summary.render(report)


def test_shards_with_different_baselines_are_not_merged(tmp_path):
    for passes in (9, 10):
        saved(tmp_path / "in" / str(passes), report_of(cell(5), baseline=history(cell(passes))))
    with pytest.raises(UsageError, match="different baselines"):
        merge([tmp_path / "in"], tmp_path / "out", Redactor())


def test_a_merge_of_nothing_hands_the_baseline_on(tmp_path):
    (tmp_path / "in").mkdir()
    report, folder = merge([tmp_path / "in"], tmp_path / "out", Redactor(), history(cell(9)))
    assert (report.exit_code, str(read_baseline(folder).cells[0].periods[0])) == (3, "9/9")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("baseline.json", {"schemaVersion": 2}, "newer format"),
        ("baseline.json", {"cells": [{"scenario": "a"}]}, "not a baseline"),
        ("baseline.json", {}, "not a baseline"),
        ("notes.json", {}, "holds no baseline.json"),
    ],
)
def test_a_baseline_that_cannot_be_trusted_is_refused(tmp_path, name, content, message):
    (tmp_path / name).write_text(json.dumps(content))
    with pytest.raises(UsageError, match=message):
        read_baseline(tmp_path)


def test_a_pooled_regression_says_which_attempts_it_counts():
    baseline = history(*many(8, 76, 4))
    report = with_added(*many(8, 3, 2), cell(5, 2, scenario="new"), first=5, baseline=baseline)
    assert "of each cell" not in summary.render(report)
    grown = [cell(3, 2, scenario="s/0")[:5] + cell(7, scenario="s/0")[5:], *many(7, 3, 2, start=1)]
    report = with_added(*grown, first=5, baseline=baseline)
    told = "24/40 (60%) in the first 5 attempts of each cell"
    assert told in summary.render(report) and told in "\n".join(closing.lines(report))


def test_attempts_that_were_added_in_doubt_do_not_weigh_on_a_pooled_rate_but_their_cost_counts():
    report = with_added(cell(5, case="a", cost=1), cell(4, 5, 1, case="b", cost=1), first=5)
    for pooled in (*report.models, *report.scenarios):
        assert (pooled.passed, pooled.graded, pooled.errors, pooled.cost) == (9, 10, {"provider": 1}, 15)
    assert "| 9/10, without 4 added in doubt |" in summary.render(report)
