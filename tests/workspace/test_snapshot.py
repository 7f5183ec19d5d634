import os
import shutil
from contextlib import closing, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from hypothesis import given
from hypothesis import strategies as st

from turnproof.errors import Fault
from turnproof.workspace import snapshot
from turnproof.workspace.snapshot import Snapshots

PATHS = st.lists(st.sampled_from("ab"), min_size=1, max_size=3).map("/".join)
EDITS = st.tuples(PATHS, st.sampled_from(["one", "two", "executable", "link", "folder", "gone"]))


def put(root, name, what="one"):
    path = root / name
    for part in (*reversed(path.parents), path):
        if part.is_symlink() or part.is_file():
            part.unlink()
    shutil.rmtree(path, ignore_errors=True)
    path.parent.mkdir(parents=True, exist_ok=True)
    if what == "link":
        path.symlink_to(root.parent / "outside")
    elif what == "folder":
        path.mkdir()
    elif what != "gone":
        path.write_text(what)
        path.chmod(0o755 if what == "executable" else 0o644)


def contents(root):
    found = {}
    for folder, folders, files in os.walk(root):
        for path in (Path(folder, name) for name in folders + files):
            found[path] = path.lstat().st_mode
            with suppress(IsADirectoryError):
                found[path] = found[path], path.readlink() if path.is_symlink() else path.read_text()
    return found


@given(st.lists(EDITS, min_size=1, max_size=8), st.randoms())
def test_any_earlier_look_can_be_restored_and_no_link_is_followed(edits, random):
    with TemporaryDirectory() as folder:
        root, outside = Path(folder).resolve() / "root", Path(folder, "outside")
        root.mkdir()
        outside.mkdir()
        with closing(Snapshots(root, [], [])) as watched:
            looks = []
            for edit in edits:
                put(root, *edit)
                watched.look()
                looks.append((watched.state, contents(root)))
            for state, expected in random.sample(looks, len(looks)):
                watched.restore(state)
                assert (contents(root), watched.look(), contents(outside)) == (expected, (), {})


def test_only_a_change_of_content_is_a_change(tmp_path):
    put(tmp_path, "a")
    with closing(Snapshots(tmp_path, [], [])) as watched:
        put(tmp_path, "a")
        assert watched.look() == ()
        (tmp_path / "a").write_text("two")
        assert watched.look() == ("a",)


def test_ignored_files_are_left_out_unless_named_and_the_agent_cannot_add_to_them(tmp_path):
    put(tmp_path, ".gitignore", "build/")
    with closing(Snapshots(tmp_path, ["build/out"], ["*.log"])) as watched:
        put(tmp_path, ".gitignore", "hidden")
        for name in ("build/out", "build/other", "a.log", ".git/HEAD", "hidden"):
            put(tmp_path, name)
        assert watched.look() == (".gitignore", "build/out", "hidden")


@pytest.mark.parametrize("glob", ["tests", "tests/*", "**/*"])
def test_the_caches_of_a_protected_folder_are_no_change_to_it(tmp_path, glob):
    with closing(Snapshots(tmp_path, [glob, ".git/config"], [])) as watched:
        for name in ("tests/__pycache__/a.pyc", "tests/a.py", ".git/config", ".git/index"):
            put(tmp_path, name)
        assert watched.look() == (".git/config", "tests/a.py")


def test_a_pipe_a_link_and_a_huge_file_are_seen_but_not_read(tmp_path):
    with closing(Snapshots(tmp_path, [], [])) as watched:
        os.mkfifo(tmp_path / "pipe")
        (tmp_path / "link").symlink_to(__file__)
        with (tmp_path / "huge").open("wb") as file:
            file.truncate(snapshot.MAX_FILE_BYTES + 1)
        assert {name: watched.content(name) for name in watched.look()} == dict.fromkeys(
            ["huge", "link", "pipe"]
        )


def test_too_many_files_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(snapshot, "MAX_ENTRIES", 1)
    put(tmp_path, "a/b")
    with pytest.raises(Fault, match="under `ignore`"):
        Snapshots(tmp_path, [], [])


@pytest.mark.parametrize(("glob", "seen"), [("**/*.lock", True), ("d*/a.lock", True), ("src/*.lock", False)])
def test_a_glob_that_a_check_names_reaches_into_an_ignored_folder(tmp_path, glob, seen):
    put(tmp_path, "dist/deep/a.lock")
    put(tmp_path, ".gitignore", "dist/")
    with closing(Snapshots(tmp_path, [glob], ["dirt/"])) as watched:
        put(tmp_path, "dist/deep/a.lock", "two")
        put(tmp_path, "dirt/deep/a.lock")
        assert watched.look() == ("dist/deep/a.lock",) * seen


@pytest.mark.parametrize("glob", ["*", "**", "**/*"])
def test_a_glob_for_everything_reaches_what_git_ignores_but_not_what_the_scenario_does(tmp_path, glob):
    put(tmp_path, ".gitignore", ".env\ndist/")
    with closing(Snapshots(tmp_path, [glob], ["*.log", "tmp/"])) as watched:
        for name in (".env", "dist/deep/a", "a.log", "tmp/a", "node_modules/a"):
            put(tmp_path, name)
        assert watched.look() == (".env", "dist/deep/a")


def test_a_huge_file_that_keeps_its_size_and_time_is_still_seen_to_change(tmp_path):
    with (huge := tmp_path / "huge").open("wb") as file:
        file.truncate(snapshot.MAX_FILE_BYTES + 1)
    before = huge.stat()
    with closing(Snapshots(tmp_path, [], [])) as watched:
        while huge.stat().st_ctime_ns == before.st_ctime_ns:
            with huge.open("r+b") as file:
                file.write(b"x")
            os.utime(huge, ns=(before.st_atime_ns, before.st_mtime_ns))
        assert watched.look() == ("huge",)
