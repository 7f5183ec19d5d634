import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.sandboxes import sandbox_in
from turnproof.agents.builtin import files
from turnproof.sandbox.output import END_BYTES, HeadAndTail, joined


@pytest.fixture
def sandbox(tmp_path):
    (tmp_path / "outside").mkdir()
    (tmp_path / "outside/file").write_text("private")
    sandbox = sandbox_in(tmp_path)
    (sandbox.policy.workspace / "link").symlink_to(tmp_path / "outside/file")
    (sandbox.policy.workspace / "folder").symlink_to(tmp_path / "outside")
    return sandbox


def assert_out_of_reach(sandbox, path, outside):
    for use in (files.read, lambda *at: files.write(*at, "x"), lambda *at: files.edit(*at, "private", "x")):
        with pytest.raises((ValueError, OSError)):
            use(sandbox, path)
    assert {file.name: file.read_text() for file in outside.iterdir()} == {"file": "private"}


@pytest.mark.parametrize("path", ["a/b/c.txt", "~/c.txt", "../tmp/c.txt"])
def test_a_file_is_written_edited_and_read_exactly(sandbox, path):
    files.write(sandbox, path, "a longer first version")
    files.write(sandbox, path, "é one\r\ntwo")
    files.edit(sandbox, path, "one", "1")
    assert files.read(sandbox, path) == "é 1\r\ntwo"


def test_a_link_that_stays_inside_is_followed(sandbox):
    (sandbox.policy.workspace / "near").symlink_to("target")
    files.write(sandbox, "near", "text")
    assert (sandbox.policy.workspace / "target").read_text() == "text"


@pytest.mark.parametrize(
    "path",
    [
        "link",
        "folder/file",
        "folder/new/file",
        "../../../outside/file",
        "../workspace-2/file",
        "/proc/self/environ",
        "/proc/self/root{}/outside/file",
        "/dev/zero",
        "nul\0",
    ],
)
def test_a_path_that_leaves_the_sandbox_is_refused(sandbox, tmp_path, path):
    assert_out_of_reach(sandbox, path.format(tmp_path), tmp_path / "outside")


@pytest.mark.parametrize("path", ["link", "folder/file", "folder/new/file"])
def test_a_link_that_appears_after_the_check_is_not_followed(sandbox, tmp_path, monkeypatch, path):
    monkeypatch.setattr(os.path, "realpath", lambda path, **_: os.fspath(path))
    assert_out_of_reach(sandbox, path, tmp_path / "outside")


def test_a_grant_is_for_reading(sandbox, tmp_path):
    sandbox.grant(readable=[tmp_path / "outside/file"])
    assert files.read(sandbox, "link") == "private"
    with pytest.raises(ValueError, match="outside the sandbox"):
        files.write(sandbox, "link", "x")


@pytest.mark.parametrize("path", ["fifo", ".", ".git"])
def test_only_regular_files_are_opened_and_nothing_blocks(sandbox, tmp_path, path):
    os.mkfifo(sandbox.policy.workspace / "fifo")
    assert_out_of_reach(sandbox, path, tmp_path / "outside")


@pytest.mark.parametrize("old", ["", "a", "absent"])
def test_an_edit_needs_exactly_one_match(sandbox, old):
    files.write(sandbox, "file", "a a")
    with pytest.raises(ValueError, match="exactly once"):
        files.edit(sandbox, "file", old, "b")


def test_a_huge_file_is_read_at_both_ends_and_not_edited(sandbox):
    with (sandbox.policy.workspace / "huge").open("wb") as file:
        file.write(b"first ")
        file.seek(1 << 33)
        file.write(b" last")
    text = files.read(sandbox, "huge")
    assert text.startswith("first") and text.endswith("last") and "cut" in text
    with pytest.raises(ValueError, match="8 MiB"):
        files.edit(sandbox, "huge", "first", "x")


@given(st.lists(st.integers(0, 2 * END_BYTES), max_size=5))
def test_the_ends_of_an_output_do_not_depend_on_how_it_arrives(sizes):
    whole = b" ".join(b"%d" % n for n in range(sum(sizes)))[: sum(sizes)]
    ends, start = HeadAndTail(), 0
    for size in sizes:
        ends.add(whole[start : start + size])
        start += size
    omitted = max(0, len(whole) - 2 * END_BYTES)
    assert ends.text() == joined(whole[:END_BYTES], whole[END_BYTES + omitted :], omitted)
