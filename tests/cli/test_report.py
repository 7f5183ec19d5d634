import json
import signal
import subprocess
import sys

from click.testing import CliRunner

from support.artifacts import invoke, junit_suite, plan
from turnproof.cli import main

KILLED = """
import os, pathlib, sys
from turnproof.redaction.redact import Redactor
from turnproof.reports.output import Output
from turnproof.verdict import Plan, Verdict
plan = Plan.model_validate_json(sys.argv[2])
output = Output(pathlib.Path(sys.argv[1]), plan, redactor=Redactor())
for planned in plan.attempts[:2]:
    output.record(Verdict(**dict(planned), status="passed"))
os.kill(os.getpid(), 9)
"""


def test_reports_are_rebuilt_after_sigkill_and_unfinished_attempts_are_errors(tmp_path):
    killed = subprocess.run([sys.executable, "-c", KILLED, tmp_path, plan(3).model_dump_json()])
    assert killed.returncode == -signal.SIGKILL
    [folder] = tmp_path.iterdir()
    journal = folder / "verdicts.jsonl"
    journal.write_bytes(journal.read_bytes()[:-20])

    result = CliRunner().invoke(main, ["report", str(tmp_path), "--json"])
    assert result.exit_code == 3
    assert [a["cause"] for a in json.loads(result.stdout)["attempts"]] == [None, "missing", "missing"]
    assert junit_suite(folder).get("errors") == "2" and (folder / "report.html").exists()


def test_rebuilding_a_finished_invocation_changes_nothing(tmp_path):
    _, folder = invoke(tmp_path, plan(2), ["passed", "failed"])
    before = (folder / "report.json").read_text()
    (folder / "report.json").write_text("damaged")
    assert CliRunner().invoke(main, ["report", str(folder)]).exit_code == 1
    assert (folder / "report.json").read_text() == before


def test_a_folder_with_nothing_saved_is_a_usage_error(tmp_path):
    result = CliRunner().invoke(main, ["report", str(tmp_path)])
    assert result.exit_code == 2 and "holds no report.json" in result.stderr
