import pytest

from turnproof.errors import UsageError
from turnproof.prompts import ledger


def test_the_shipped_prompts_are_recorded():
    assert ledger.check() == []


def test_a_change_fails_with_a_diff_and_the_command_until_it_is_recorded(tmp_path, monkeypatch):
    prompt = tmp_path / "contract.txt"
    prompt.write_text("1. List.\n2. Claim.\n")
    assert len(ledger.check(tmp_path)) == 1
    assert ledger.record(tmp_path) == ["contract"]
    prompt.write_text("1. List.\n")

    [problem] = ledger.check(tmp_path)
    assert "\n-2. Claim." in problem
    assert "`turnproof contracts --record`" in problem

    assert ledger.record(tmp_path) == ["contract"]
    assert ledger.check(tmp_path) == ledger.record(tmp_path) == []
    monkeypatch.setattr(ledger, "FOLDER", tmp_path)
    assert ledger.versions("contract") == ["1. List.\n2. Claim.", "1. List."]


@pytest.mark.parametrize(
    ("content", "complaint"),
    [('{"format": 2}', "newer"), ("<<<<<<< HEAD", "not a prompt ledger"), ("[]", "not a prompt ledger")],
)
def test_a_newer_or_broken_ledger_is_refused(tmp_path, content, complaint):
    (tmp_path / "ledger.json").write_text(content)
    with pytest.raises(UsageError, match=complaint):
        ledger.check(tmp_path)


def test_markdown_nested_and_removed_prompts_are_covered(tmp_path):
    (tmp_path / "roles").mkdir()
    for name in ("worker.txt", "worker.md", "roles/judge.md"):
        (tmp_path / name).write_text("Work.")
    assert ledger.record(tmp_path) == ["roles/judge.md", "worker.md", "worker"]
    (tmp_path / "worker.md").write_text("Rest.")
    (tmp_path / "roles/judge.md").unlink()

    removed, changed = ledger.check(tmp_path)
    assert removed.endswith("\n-Work.")
    assert changed.endswith("\n-Work.\n+Rest.")
    ledger.record(tmp_path)
    assert ledger.check(tmp_path) == []


def test_a_folder_with_no_prompts_is_no_pass(tmp_path):
    with pytest.raises(UsageError, match="holds no"):
        ledger.check(tmp_path)
