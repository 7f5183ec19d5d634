import asyncio
import os
import shutil
from contextlib import closing, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from turnproof.errors import Fault
from turnproof.sandbox import namespaces
from turnproof.sandbox.factory import open_sandbox
from turnproof.sandbox.policy import Policy, create_folders
from turnproof.workspace import snapshot
from turnproof.workspace.snapshot import first_look
from turnproof.workspace.working_copy import Base, WorkingCopy

pytestmark = pytest.mark.slow

PATHS = st.lists(st.sampled_from("ab"), min_size=1, max_size=3).map("/".join)
EDITS = st.tuples(PATHS, st.sampled_from(["one", "two", "executable", "link", "folder", "gone"]))
RENAMES = st.tuples(PATHS, st.sampled_from(["to a", "to b", "to c"]))


def put(root, name, what="one"):
    path = root / name
    for part in (*reversed(path.parents[: name.count("/")]), path):
        if part.is_symlink() or part.is_file():
            part.unlink()
    shutil.rmtree(path, ignore_errors=True)
    path.parent.mkdir(parents=True, exist_ok=True)
    if what == "link":
        path.symlink_to(root.parents[1] / "outside")
    elif what == "folder":
        path.mkdir()
    elif what != "gone":
        path.write_text(what)
        path.chmod(0o755 if what == "executable" else 0o644)


class Watching:
    """Snapshots of a folder that has no base, for a test with no event loop."""

    def __init__(self, workspace, globs, ignore):
        policy = Policy(root=workspace.parent)
        self.snapshots = asyncio.run(first_look(WorkingCopy(policy.root), globs, ignore, policy))
        self.close, self.content = self.snapshots.close, self.snapshots.content

    def look(self):
        return tuple(asyncio.run(self.snapshots.look()))


@pytest.fixture
def root(tmp_path):
    (tmp_path / "workspace").mkdir()
    return tmp_path / "workspace"


def contents(root):
    found = {}
    for folder, folders, files in os.walk(root):
        for path in (Path(folder, name) for name in folders + files):
            found[path] = path.lstat().st_mode
            with suppress(IsADirectoryError):
                found[path] = found[path], path.readlink() if path.is_symlink() else path.read_text()
    return found


@pytest.mark.usefixtures("isolation")
@settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(EDITS, max_size=4), st.lists(EDITS | RENAMES, min_size=1, max_size=8), st.randoms())
def test_each_look_names_what_changed_and_can_be_restored_and_no_link_is_followed(in_base, edits, random):
    async def check(folder):
        create_folders(prepared := Policy(root=folder / "base"))
        for edit in in_base:
            put(prepared.workspace, *edit)
        (folder / "outside").mkdir()
        policy = Policy(root=folder / "attempt", fixed_root=namespaces.available())
        async with open_sandbox(policy) as sandbox:
            copy = await WorkingCopy.create(
                policy.root, Base(prepared.root, (), ()), sandbox, folder / "layers"
            )
            with closing(await first_look(copy, [], [], policy)) as watched:
                looks = [(watched.state, contents(policy.workspace))]
                for path, what in edits:
                    if what.startswith("to "):
                        await sandbox.shell(f"[ -L a -o -L b -o -L {path[:3]} ] || mv -T {path} {what[3:]}")
                    else:
                        put(policy.workspace, path, what)
                    now = contents(policy.workspace)
                    differing = {
                        path for path, found in now.items() ^ looks[-1][1].items() if isinstance(found, tuple)
                    }
                    assert {policy.workspace / path for path in await watched.look()} == differing
                    looks.append((watched.state, now))
                for state, expected in random.sample(looks, len(looks)):
                    await watched.restore(state)
                    assert (contents(policy.workspace), await watched.look()) == (expected, [])
        assert contents(folder / "outside") == {}

    with TemporaryDirectory() as folder:
        asyncio.run(check(Path(folder).resolve()))


def test_only_a_change_of_content_is_a_change(root):
    put(root, "a")
    with closing(Watching(root, [], [])) as watched:
        put(root, "a")
        assert watched.look() == ()
        (root / "a").write_text("two")
        assert watched.look() == ("a",)


def test_ignored_files_are_left_out_unless_named_and_the_agent_cannot_add_to_them(root):
    put(root, ".gitignore", "build/")
    with closing(Watching(root, ["build/out"], ["*.log"])) as watched:
        put(root, ".gitignore", "hidden")
        for name in ("build/out", "build/other", "a.log", ".git/HEAD", "hidden"):
            put(root, name)
        assert watched.look() == (".gitignore", "build/out", "hidden")


@pytest.mark.parametrize("glob", ["tests", "tests/*", "**/*"])
def test_the_caches_of_a_protected_folder_are_no_change_to_it(root, glob):
    with closing(Watching(root, [glob, ".git/config"], [])) as watched:
        for name in ("tests/__pycache__/a.pyc", "tests/a.py", ".git/config", ".git/index"):
            put(root, name)
        assert watched.look() == (".git/config", "tests/a.py")


def test_a_pipe_a_link_and_a_huge_file_are_seen_but_not_read(root):
    with closing(Watching(root, [], [])) as watched:
        os.mkfifo(root / "pipe")
        (root / "link").symlink_to(__file__)
        with (root / "huge").open("wb") as file:
            file.truncate(snapshot.MAX_FILE_BYTES + 1)
        assert {name: watched.content(name) for name in watched.look()} == dict.fromkeys(
            ["huge", "link", "pipe"]
        )


def test_too_many_files_are_refused(root, monkeypatch):
    monkeypatch.setattr(snapshot, "MAX_ENTRIES", 1)
    put(root, "a/b")
    with pytest.raises(Fault, match="under `ignore`"):
        Watching(root, [], [])


@pytest.mark.parametrize(("glob", "seen"), [("**/*.lock", True), ("d*/a.lock", True), ("src/*.lock", False)])
def test_a_glob_that_a_check_names_reaches_into_an_ignored_folder(root, glob, seen):
    put(root, "dist/deep/a.lock")
    put(root, ".gitignore", "dist/")
    with closing(Watching(root, [glob], ["dirt/"])) as watched:
        put(root, "dist/deep/a.lock", "two")
        put(root, "dirt/deep/a.lock")
        assert watched.look() == ("dist/deep/a.lock",) * seen


@pytest.mark.parametrize("glob", ["*", "**", "**/*"])
def test_a_glob_for_everything_reaches_what_git_ignores_but_not_what_the_scenario_does(root, glob):
    put(root, ".gitignore", ".env\ndist/")
    with closing(Watching(root, [glob], ["*.log", "tmp/"])) as watched:
        for name in (".env", "dist/deep/a", "a.log", "tmp/a", "node_modules/a"):
            put(root, name)
        assert watched.look() == (".env", "dist/deep/a")


def test_a_huge_file_that_keeps_its_size_and_time_is_still_seen_to_change(root):
    with (huge := root / "huge").open("wb") as file:
        file.truncate(snapshot.MAX_FILE_BYTES + 1)
    before = huge.stat()
    with closing(Watching(root, [], [])) as watched:
        while huge.stat().st_ctime_ns == before.st_ctime_ns:
            with huge.open("r+b") as file:
                file.write(b"x")
            os.utime(huge, ns=(before.st_atime_ns, before.st_mtime_ns))
        assert watched.look() == ("huge",)
