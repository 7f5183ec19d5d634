import os

from click.testing import CliRunner

from turnproof.cli import main
from turnproof.evidence.folder import Evidence, evidence_root


def test_only_old_evidence_is_removed(tmp_path):
    old, new = Evidence.create(), Evidence.create()
    old.describe_project()
    (tmp_path / "precious").touch()
    (old.path / "link").symlink_to(tmp_path)
    foreign, link = evidence_root() / "notes", evidence_root() / "20200101T000000Z-0123456789ab"
    foreign.mkdir()
    link.symlink_to(tmp_path)
    for path in (old.path, foreign, tmp_path):
        os.utime(path, (0, 0))

    assert CliRunner().invoke(main, ["clean", "--dry-run"]).stdout == f"Would remove {old.path}\n"
    assert old.path.exists()
    assert CliRunner().invoke(main, ["clean"]).stdout == f"Removed {old.path}\n"
    assert set(evidence_root().iterdir()) == {new.path, foreign, link}
    assert (tmp_path / "precious").exists()


def test_nothing_to_remove_is_said():
    result = CliRunner().invoke(main, ["clean", "--older-than", "0"])
    assert result.exit_code == 0 and result.stdout.startswith("No evidence")
