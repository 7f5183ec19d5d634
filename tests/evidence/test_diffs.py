import pytest

from support.artifacts import KEY
from turnproof.evidence.diffs import DIFF_BYTES, published_diff
from turnproof.redaction.redact import Redactor
from turnproof.workspace.diff import Side, file_diff

KEY_LINES = [f"{'MIIEvQIBADANBgkqhkiG9w0BAQEFAASC' * 2}"[n:] + "Q" * n for n in range(12)]


@pytest.fixture
def published(tmp_path):
    def publish(*files, redactor=None):
        sides = ((path, *(Side("100644", text.encode()) for text in texts)) for path, *texts in files)
        (tmp_path / "changes.diff").write_bytes("".join(file_diff(*file) for file in sides).encode())
        return published_diff(tmp_path, redactor or Redactor([KEY]), 2**20).decode()

    return publish


def test_whitespace_is_kept_and_what_cannot_be_seen_is_named(published):
    diff = published(("a.txt", "one\n", "\ufeff\tone \r\n\nend"))
    assert diff.endswith("-one\n+⟨U+FEFF⟩\tone ⟨CR⟩\n+\n+end\n\\ No newline at end of file\n")


def test_a_secret_is_found_across_the_signs_of_its_lines(published):
    wrapped = "\n".join(KEY[start : start + 8] for start in range(0, len(KEY), 8))
    diff = published(("a.txt", "before\n", f"before\n{wrapped}\nafter\n"))
    assert diff.endswith(" before\n+[redacted]\n+after\n")


def test_the_middle_of_a_private_key_is_not_shown_as_context(published):
    key = "\n".join(["-----BEGIN PRIVATE KEY-----", *KEY_LINES, "-----END PRIVATE KEY-----", ""])
    diff = published(("config.txt", key, key + "added\n"))
    assert "+added" in diff and "BgkqhkiG9w0" not in diff


@pytest.mark.parametrize("path", [".env", "app/.env.local", "tls/server.key", "secrets.yaml"])
def test_a_file_that_usually_holds_secrets_is_named_and_not_shown(published, path):
    diff = published((path, "DB=unknown-to-us\n", "DB=unknown-to-us\nNEW=1\n"))
    assert path in diff and "withheld" in diff and "unknown-to-us" not in diff


def test_it_is_bounded_and_one_large_file_does_not_hide_the_next(published):
    diff = published(*((f"{n}.txt", "", "a long line\n" * 5000) for n in range(9)))
    assert len(diff.encode()) <= DIFF_BYTES
    assert "b/2.txt" in diff and "the rest of this file cut" in diff and "more files cut" in diff
