from urllib.parse import unquote

import pytest

from support.cells import cell, finding, report_of
from turnproof.reports.annotations import render


@pytest.fixture(autouse=True)
def repository(tmp_path, monkeypatch):
    monkeypatch.setenv("GITHUB_WORKSPACE", str(tmp_path))
    monkeypatch.chdir(tmp_path)


def test_repeats_of_a_failure_share_one_annotation_on_the_line_of_the_check(tmp_path):
    findings = (finding(file=str(tmp_path / "scenarios/receipt.yaml"), line=12, step=5),)
    [command] = render(report_of(cell(0, 2, findings=findings), cell(0, 1, model="b", findings=findings)))
    assert command == (
        "::error file=scenarios/receipt.yaml,line=12,title=backlog/receipt%3A validated::"
        "Validate first (step 5)%0AExpected: a check of receipt.txt%0ASeen: only `true`%0A"
        "backlog/receipt [builtin, compatible/m] #1: failed%0A"
        "Repeat: turnproof run backlog/receipt --agent builtin --model compatible/m%0A"
        "In all: 2 times on compatible/m, 1 time on b"
    )


def test_a_path_is_given_from_the_repositorys_root_or_not_at_all(tmp_path, monkeypatch):
    (tmp_path / "sub").mkdir()
    monkeypatch.chdir(tmp_path / "sub")
    findings = (finding("in", file="a.yaml", line=1), finding("out", file="../../b.yaml", line=1))
    inside, outside = render(report_of(cell(0, 1, findings=findings)))
    assert inside.startswith("::error file=sub/a.yaml,line=1,")
    assert outside.startswith("::error title=")


def test_only_what_turns_the_run_red_is_an_error():
    assert render(report_of(cell(3))) == []
    minor = cell(1, scenario="minor", findings=(finding(severity="minor"),))
    commands = render(report_of(cell(1, 1, min_pass_rate=0.5), minor))
    assert [command.split()[0] for command in commands] == ["::warning"] * 2


def test_an_outage_is_annotated_instead_of_the_checks_that_it_left_unmet():
    [command] = render(report_of(cell(errors=3, findings=(finding(),), rehearsal=True)))
    assert command.startswith("::error title=compatible/m%3A error (provider)::The provider answered 503")
    assert "(rehearsal)" in command


def test_timeouts_and_problems_are_annotated():
    timeout = cell(0, 1, cause="timeout", message="Still working", findings=())
    problem, failure = render(report_of(timeout, problems=("shard 2 is damaged",)))
    assert problem == "::error title=turnproof::shard 2 is damaged"
    assert "failed (timeout)::Still working" in failure


def test_past_githubs_limit_the_commonest_are_kept_and_the_rest_counted():
    commands = render(report_of(*[cell(0, n, check=f"check-{n}") for n in range(1, 26)]))
    assert len(commands) == 10
    assert "check-25" in commands[0]
    assert "16 more errors" in commands[-1]


def test_text_cannot_add_a_command_or_a_property():
    text = "50%0A,line=9::x\r\n::error::forged\u2028##[error]forged\x1b[2J"
    findings = (finding(text, seen=text, file=text, line=1),)
    [command] = render(report_of(cell(0, 1, scenario=text, findings=findings)))
    _, properties, message = command.split("::", 2)
    assert [pair.split("=")[0] for pair in properties.split(",")] == ["error file", "line", "title"]
    assert command.isprintable()
    assert "##[" not in command
    assert "Seen: 50%0A,line=9::x\n::error::forged" in unquote(message)


def test_a_message_fits_githubs_limit():
    [command] = render(report_of(cell(errors=1, model="m " * 5000, message="é " * 5000)))
    assert len(unquote(command.split("::", 2)[2])) <= 4096
