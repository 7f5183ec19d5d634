from click.testing import CliRunner

from support.artifacts import KEY, invoke, plan, trace, verdict
from support.rehearsals import rehearsed
from turnproof import trace as t
from turnproof.cli import main
from turnproof.evidence.folder import Evidence
from turnproof.redaction.collect import Secrets


def show(*arguments):
    return CliRunner().invoke(main, ["show", *map(str, arguments)])


def test_the_failure_is_shown_first_with_its_offending_event_marked(tmp_path):
    invoke(tmp_path, plan(2), ["passed", "failed"])
    out = show(tmp_path).stdout
    assert out.startswith("backlog/receipt [pi, compatible/m] #2  failed (contract)\n")
    assert 'Called bash: command="env"\n                 ^ fails claimed' in out


def test_model_requests_are_listed_only_in_full(tmp_path):
    (tmp_path / "trace.jsonl").write_text(t.ModelRequested(system="You are a test.").model_dump_json())
    assert ["You are" in show(tmp_path, *flags).stdout for flags in ([], ["--full"])] == [False, True]


def test_an_attempt_is_chosen_by_its_name_or_its_trace_file(tmp_path):
    report, folder = invoke(tmp_path, plan(10), ["passed"] * 9 + ["failed"])
    assert "output of 1\n" in show(folder, "#1").stdout
    assert "output of 3\n" in show(folder / report.attempts[2].trace_file).stdout
    absent = show(folder, "other")
    assert absent.exit_code == 2 and "#10" in absent.stderr


def test_evidence_is_redacted_and_inert_when_shown(monkeypatch):
    monkeypatch.setenv("SOME_TOKEN", KEY)
    planned = plan().attempts[0]
    evidence = Evidence.create()
    attempt = evidence.attempt(1, planned)
    secrets = [KEY, "Claim8f2k3j4h5g6d7s8", "declared-by-the-scenario"]
    claimed = t.TaskChanged(task="1", status="in_progress", claim_id=secrets[1])
    for event in [claimed, *trace("\n".join([*secrets, "::error::x"]))]:
        attempt.append(event)
    attempt.keep_secrets(Secrets.of_values(secrets[2:]))
    assert "no verdict" in show(attempt.path).stdout
    attempt.close(verdict(planned, "error", message=KEY))

    for path in (evidence.path, attempt.path, attempt.path / "trace.jsonl"):
        out = show(path, "--full").stdout
        assert "[redacted]" in out and not any(secret in out for secret in secrets)
        assert not any(line.lstrip().startswith("::") for line in out.splitlines())


def test_an_empty_folder_is_refused_with_all_that_can_be_shown(tmp_path):
    refused = show(tmp_path)
    assert (refused.exit_code, "no session of Claude Code" in refused.stderr) == (2, True)


def test_a_contract_that_the_model_was_never_sent_is_not_shown(tmp_path):
    done = rehearsed(tmp_path, values={"word": "kept"}, prompt="Go.", checks={"c": {"runs": 1}}, script=[])
    out = show(done.verdict.evidence_dir, "--full").stdout
    assert ("word = kept" in out, "Execution contract" in out) == (True, False)
