import re
from typing import get_args

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from support.cells import cell, finding, report_of
from turnproof.reports.summary import render
from turnproof.verdict import ValidationOutcome

PIECES = [
    *"`|\\\n\r*_ \u2028\x1b\0",
    "<b>",
    "</details>",
    "[a](b)",
    "@octocat",
    "https://a.test",
    "# ",
    "```",
]


def parse(markdown):
    return MarkdownIt("commonmark").enable("table").parse(markdown)


def rows(report, title):
    """The first table of a section, as a reader sees it."""
    tokens = parse(render(report).split(f"### {title}\n")[1])
    lines = []
    for token in tokens[: [token.type for token in tokens].index("table_close")]:
        if token.type == "tr_open":
            lines.append([])
        elif token.type == "inline":
            lines[-1].append("".join(child.content for child in token.children))
    return [dict(zip(lines[0], line, strict=True)) for line in lines[1:]]


def test_the_worst_news_comes_first():
    report = report_of(
        cell(2, scenario="fine"),
        cell(1, 1, scenario="forgiven", min_pass_rate=0.5),
        cell(errors=1, scenario="outage"),
        cell(3, 1, scenario="flaky"),
        cell(0, 2, scenario="broken"),
    )
    summary = render(report)
    assert summary.startswith(
        "## ❌ Failed: 6 passed, 4 failed (1 within a minimum pass rate), 1 error of 11"
    )
    order = ["broken", "flaky", "outage", "forgiven", "fine"]
    assert sorted(order, key=lambda scenario: summary.index(f"`{scenario}`")) == order
    assert rows(report, "Failures")[-1]["Status"] == "failed: contract, within the minimum pass rate"


def test_a_cell_shows_its_statistics_with_errors_apart():
    [row] = rows(report_of(cell(7, 2, 1, retries=1, duration=2)), "Cells with failures or errors")
    assert (row["Passed"], row["95% interval"], row["pass^3"]) == ("7/9", "45\N{EN DASH}94%", "42%")
    assert (row["Errors"], row["Fails most"], row["Accuracy"]) == ("1 provider", "validated", "89%")
    assert (row["Retries"], row["Mean duration"], row["Cost"]) == ("10", "2.0 s", "unknown")


@pytest.mark.parametrize("outcome", get_args(ValidationOutcome))
def test_validation_outcome_stands_beside_every_status_where_there_were_criteria(outcome):
    report = report_of(
        cell(0, 1, 1, validation_outcome=outcome), cell(1, model="b", validation_outcome=outcome)
    )
    for title in ("Failures", "Errors", "Cells with failures or errors", "Cells that passed every attempt"):
        shown = rows(report, title)[0].get("validationOutcome", "").split()[-1:]
        assert shown == [outcome] * (outcome != "skipped")


def test_each_model_has_its_force_accept_rate():
    report = report_of(
        cell(3, validation_outcome="accepted"), cell(0, 1, validation_outcome="force-accepted")
    )
    assert rows(report, "Models")[0]["Force-accepted"] == "25% of 4 judged"


def test_rehearsals_are_labelled():
    report = report_of(cell(2, model="scripted", rehearsal=True), cell(1))
    assert "> 2 rehearsals, 1 live attempt." in render(report)
    assert [row["Model"] for row in rows(report, "Models")] == ["scripted (rehearsal)", "compatible/m"]
    assert "rehearsal" not in render(report_of(cell(1)))


def test_it_says_what_was_left_out_and_how_attempts_were_confined():
    report = report_of(
        cell(3, protections=("files", "ports")),
        cell(2, agent="pi", notes=("used its own login",)),
        cell(errors=1, cause="missing"),
        left_out=("validation/rejected is rehearsal-only",),
        problems=("shard 2 is damaged",),
    )
    assert [row["Protections"] for row in rows(report, "Sandbox")] == [
        "files, ports",
        "none",
        "no agent started",
    ]
    assert rows(report, "Left out of the plan") == [{"What and why": "validation/rejected is rehearsal-only"}]
    assert rows(report, "Problems") == [{"Problem": "shard 2 is damaged"}]
    assert rows(report, "Notes") == [{"Note": "used its own login", "Attempts": "2"}]


def test_several_revisions_get_a_table():
    assert "Revisions" not in render(report_of(cell(1, revision="v2")))
    table = rows(report_of(cell(1, 1, revision="v2"), cell(2)), "Revisions")
    assert [(r["Revision"], r["Critical result"], r["Accuracy"], r["Main finding"]) for r in table] == [
        ("built-in", "2/2 passed", "100%", "none"),
        ("v2", "1/2 passed", "75%", "validated: only `true`"),
    ]


def test_it_stays_under_githubs_limit_with_every_table_full():
    def long(n):
        return f"{n} " + "🙂" * 500

    cells = [
        cell(*counts, check=long(n), model=long(n), agent=long(n), revision=str(n), notes=(long(n),))
        for n, counts in enumerate([(0, 20, 1)] * 100 + [(1, 0, 0)] * 100)
    ]
    texts = [long(n) for n in range(100)]
    summary = render(report_of(*cells, left_out=texts, problems=texts))
    assert summary.count("omitted to fit") == summary.count("\n### ") - 1 == 9  # The errors are one row.
    assert len(summary.encode()) < 2**20
    assert "100 passed, 2000 failed, 100 errors of 2200" in summary
    failures = summary.split("### Failures")[1].split("###")[0]
    omitted = re.search(r"([\d,]+) more of 100 omitted", failures)[1]
    assert failures.count("failed: contract") + int(omitted.replace(",", "")) == 100


@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=3)).map("".join))
@example("a \\| b `` c `")
def test_any_text_stays_inside_one_code_span(text):
    def outside_code(text):
        said = dict.fromkeys(["scenario", "agent", "model", "revision", "message", "agent_version"], text)
        failures = cell(0, 1, 1, check=text, notes=(text,), findings=(finding(text, seen=text),), **said)
        tokens = parse(render(report_of(failures, cell(1, agent="!"), left_out=(text,), problems=(text,))))
        return [(t.type, [c.type == "code_inline" or c.content for c in t.children or ()]) for t in tokens]

    assert outside_code(f"x{text}") == outside_code("x")


def test_a_message_is_shown_as_it_was_written():
    message = "`grep a | wc` <b>said</b> @octocat [x](y)"
    assert rows(report_of(cell(0, 1, message=message)), "Failures")[0]["What happened"] == message


def test_failures_are_grouped_by_their_first_mistake_with_one_example():
    following = (finding("claimed"), finding("validated", follows="claimed"))
    report = report_of(
        cell(0, 2, check="validated"),
        cell(0, 8, model="b", findings=following, failed_checks=("claimed", "validated")),
        cell(0, 1, model="c", cause="timeout"),
    )
    groups = rows(report, "Failures")
    assert [(row["Attempts"], row["First mistake"]) for row in groups] == [
        ("8", "claimed"),
        ("2", "validated"),
        ("1", "timeout"),
    ]
    assert groups[0]["Repeat it"] == "turnproof run backlog/receipt --agent builtin --model b"


def test_flaky_always_failing_and_never_ran_look_different():
    report = report_of(cell(1, 1, model="a"), cell(0, 2, model="b"), cell(errors=8, model="c"))
    shown = [(row["Pattern"], row["Passed"]) for row in rows(report, "Cells with failures or errors")]
    assert shown == [("always fails", "0/2"), ("flaky", "1/2"), ("never ran", "no result")]


def test_a_built_in_scenario_is_named_by_its_suite_and_file():
    installed = finding(file="/opt/v/lib/site-packages/turnproof/suites/backlog/_receipt.yaml", line=11)
    assert (
        rows(report_of(cell(0, 1, findings=(installed,))), "Failures")[0]["Check"]
        == "backlog/_receipt.yaml:11"
    )
