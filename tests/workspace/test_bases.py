"""A workspace that is prepared once: `fixture` and `prepare`."""

import os
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest

from support.driving import bash
from support.provider import FakeProvider
from support.rehearsals import planned, rehearsed, results, write

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("isolation")]
LOOKS = {"prompt": "Go.", "script": [bash("ls")]}
CLEAN = {"command": 'test -z "$(git status --short)" && test "$(git log --format=%s)" = Start'}


def fill(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def git(folder, *arguments):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    return subprocess.check_output(["git", "-C", folder, *identity, *arguments], text=True).strip()


def passes(tmp_path, **keys):
    verdict = rehearsed(tmp_path, **LOOKS | keys).verdict
    assert verdict.status == "passed", verdict.message
    return verdict


def test_prepare_runs_once_and_each_attempt_starts_from_it_at_the_same_path(tmp_path):
    fill(tmp_path / "fixture", {"a": "first"})
    prepare = 'echo $RANDOM$RANDOM >drawn; pwd >made-in; echo kept >~/cache; ln -s "$PWD/a" absolute'
    script = [
        bash(
            'test "$(cat made-in absolute ~/cache)" = "$PWD\nfirstkept"'
            " && test ! -e ~/b && touch ~/b && echo second >a"
        )
    ]
    checks = {"own": {"file": "a", "equals": "second"}, "drawn": {"file": "drawn", "matches": "."}}
    path = write(tmp_path, prompt="Go.", fixture="fixture", prepare=prepare, script=script, checks=checks)
    verdicts = [result.verdict for result in results(*planned(path, repeat=4))]
    assert [verdict.status for verdict in verdicts] == ["passed"] * 4
    assert len({Path(verdict.evidence_dir, "workspace/drawn").read_text() for verdict in verdicts}) == 1
    assert (tmp_path / "fixture/a").read_text() == "first"


def test_prepare_has_the_network_and_no_secret_and_the_agent_has_neither(tmp_path, monkeypatch):
    secrets = {
        "OPENAI_API_KEY": "dummy-key-12345",
        "NPM_TOKEN": "dummy-token-12345",
        "UV_INDEX": "http://a:dummy-word@h/",
        "PIP_EXTRA_INDEX_URL": "https://dummy-token-as-user@h/simple",
        "NPM_CONFIG_REGISTRY": "https://h/?t=dummy-in-query",
    }
    for name, value in (secrets | {"PIP_INDEX_URL": "http://mirror.invalid/"}).items():
        monkeypatch.setenv(name, value)
    (tmp_path / "private").write_text("mine")
    with FakeProvider(lambda _: "Done.") as provider:
        connect = f": </dev/tcp/127.0.0.1/{provider.url.split(':')[2].split('/')[0]}"
        prepare = f"{connect} && ! cat {tmp_path}/private && env >seen"
        checks = {
            "mirror": {"file": "seen", "contains": "mirror.invalid"},
            "closed": {"command": f"! grep dummy- seen && ! ({connect})"},
        }
        passes(tmp_path, prepare=prepare, checks=checks)


def test_a_failed_prepare_is_an_error_of_its_own_attempts_alone(tmp_path):
    broken = write(
        tmp_path, "broken", **LOOKS, prepare="echo no such package; exit 4", checks={"a": {"runs": 1}}
    )
    sound = write(tmp_path, "sound", **LOOKS, prepare="true", checks={"a": {"runs": 1}})
    first, second = (result.verdict for result in results(*planned(broken, sound)))
    assert (first.cause, second.status) == ("harness", "passed")
    assert "exited 4: no such package" in first.message


def test_a_folder_of_the_fixture_can_be_renamed(tmp_path):
    fill(tmp_path / "fixture", {"src/deep/a": "a", "src/b": "b", "other/c": "c"})
    code = "from os import *; rename('src', 'lib'); rename('../other', 'lib/c', src_dir_fd=open('lib', 0))"
    script = [bash(f'python3 -c "{code}" && git add -A && git mv lib/deep top')]
    checks = {
        "moved": {"command": "test ! -e src && cat top/a lib/b lib/c/c"},
        "read": {"file": "top/a", "equals": "a"},
    }
    passes(tmp_path, fixture="fixture", script=script, checks=checks)
    guarded = rehearsed(
        tmp_path, prompt="Go.", fixture="fixture", script=script, checks={"kept": {"unchanged": ["src/deep"]}}
    )
    assert "src/deep/a changed" in guarded.verdict.message


@pytest.mark.parametrize(
    ("keys", "tracked"),
    [
        ({}, ".gitignore a b"),
        ({"files": {"b": "new", "c d": "c", "x.log": "ignored", ":odd": ""}}, ".gitignore :odd a b c d"),
        ({"setup": "rm a; mkdir a; touch a/x y.log"}, ".gitignore a/x b"),
        ({"files": {".gitignore": "a"}}, ".gitignore b old.log"),
        ({"prepare": "touch made made.log"}, ".gitignore a b made"),
    ],
)
def test_all_that_git_does_not_ignore_is_committed(tmp_path, keys, tracked):
    fill(tmp_path / "fixture", {"a": "a", "b": "b", ".gitignore": "*.log", "old.log": ""})
    listed = {"command": f'test "$(git ls-files | xargs -d "\\n")" = "{tracked}"'}
    passes(tmp_path, fixture="fixture", **keys, checks={"clean": CLEAN, "listed": listed})


@pytest.mark.parametrize("keys", [{}, {"files": {"b": "b"}}])
def test_git_does_not_show_what_an_arm_has_replaced(tmp_path, keys):
    fill(tmp_path / "fixture", {"a": "a", "AGENTS.md": "other-rules"})
    checks = {"clean": CLEAN, "gone": {"command": "! git log --patch --reflog | grep other-rules"}}
    pool, (job,) = planned(write(tmp_path, **LOOKS, **keys, fixture="fixture", checks=checks))
    (result,) = results(pool, [replace(job, arm_files={"AGENTS.md": None})])
    assert result.verdict.status == "passed", result.verdict.message


def test_setup_can_build_a_history_of_its_own(tmp_path):
    fill(tmp_path / "fixture", {"a": "a", "b": "b"})
    history = {"command": 'test "$(git log --format=%s --name-only | xargs)" = "Start b first a"'}
    passes(tmp_path, fixture="fixture", setup="git add a; git commit -m first", checks={"history": history})


@pytest.mark.parametrize("source", ["repository", "file://{}/repository"])
@pytest.mark.parametrize("ref", ["v1", "main~1", "whole hash", "short hash"])
def test_a_revision_comes_with_all_its_files_and_no_history(tmp_path, source, ref):
    files = {
        "a": "bug",
        "tests/t": "t",
        ".gitattributes": "tests export-ignore",
        ".gitignore": "*.log",
        "kept.log": "",
    }
    git(repository := fill(tmp_path / "repository", files), "init", "--initial-branch=main")
    for command in (["add", "-Af"], ["commit", "-m", "one"], ["tag", "v1"]):
        git(repository, *command)
    git(fill(repository, {"a": "fixed"}), "commit", "-am", "two")
    fill(repository, {"untracked": ""})
    ref = git(repository, "rev-parse", "v1")[: 40 if "whole" in ref else 8] if "hash" in ref else ref
    whole = {"command": "test ! -e untracked && git ls-files --error-unmatch tests/t kept.log"}
    checks = {"old": {"file": "a", "equals": "bug"}, "whole": whole, "clean": CLEAN}
    passes(tmp_path, fixture={"git": source.format(tmp_path), "ref": ref}, checks=checks)
    assert git(repository, "status", "--short") == "?? untracked"


def test_a_revision_that_does_not_exist_is_named(tmp_path):
    git(fill(tmp_path / "repository", {"a": ""}), "init")
    verdict = rehearsed(
        tmp_path, **LOOKS, fixture={"git": "repository", "ref": "v9"}, checks={"a": {"runs": 1}}
    ).verdict
    assert (verdict.cause, "at v9" in verdict.message) == ("harness", True)


def test_the_evidence_keeps_the_agents_change_before_thousands_of_other_files(tmp_path):
    fill(tmp_path / "fixture", {"z/deep/price.py": "a\nb", "gone": "x\n"})
    bulk = "for d in node_modules made; do mkdir $d; (cd $d; seq 2100 | xargs touch); done"
    script = [bash(f"{bulk}; printf 'a\\nc\\n' >z/deep/price.py; rm gone")]
    evidence = Path(
        passes(tmp_path, fixture="fixture", script=script, checks={"a": {"runs": 1}}).evidence_dir
    )
    assert (evidence / "workspace/z/deep/price.py").read_text() == "a\nc\n"
    assert not (evidence / "workspace/node_modules").exists()
    git(tmp_path / "fixture", "apply", evidence / "changes.diff")
    assert ((tmp_path / "fixture/z/deep/price.py").read_text(), sorted(os.listdir(tmp_path / "fixture"))) == (
        "a\nc\n",
        ["made", "z"],
    )


def test_more_than_20_000_files_can_be_watched(tmp_path):
    script = [bash("echo changed >20100")]
    verdict = rehearsed(
        tmp_path,
        prompt="Go.",
        prepare="seq 20100 | xargs touch",
        script=script,
        checks={"kept": {"unchanged": ["*"]}},
    ).verdict
    assert "20100 changed" in verdict.message


@pytest.mark.parametrize(
    "keys",
    [
        {"prepare": "git init -q sub"},
        {"prepare": "git init -q lib; git -C lib commit -q --allow-empty -m a", "files": {"lib/b": "b"}},
        {"prepare": "git init -q ~/up; git -C ~/up commit -q --allow-empty -m a; git clone -q ~/up ."},
        {"prepare": "mkdir $TMPDIR/cache; touch $TMPDIR/cache/a; chmod 555 $TMPDIR/cache"},
    ],
)
def test_prepare_may_leave_repositories_and_read_only_folders(tmp_path, keys):
    passes(tmp_path, **keys, checks={"a": {"command": "git log"}})


def test_a_folder_can_be_moved_from_inside(tmp_path):
    fill(tmp_path / "fixture", {"src/old/a": "first"})
    script = [bash("cd src/old && mv ../old ../new")]
    passes(
        tmp_path,
        fixture="fixture",
        script=script,
        checks={"a": {"command": "test -f src/new/a -a ! -e src/old"}},
    )


@pytest.mark.parametrize("clone", [False, True])
def test_a_url_does_not_bring_the_hidden_tests(tmp_path, clone):
    project = fill(tmp_path / "project", {"a": "a", "hidden/test.sh": "true"})
    for arguments in (["init"], ["add", "."], ["commit", "-m", "a"], ["clone", "-q", ".", "../remote"]):
        git(project, *arguments)
    checks = {"a": {"command": "sh test.sh", "overlay": "project/hidden"}, "b": {"command": "! cat hidden/*"}}
    passes(tmp_path, fixture={"git": f"file://{tmp_path}/{'remote' if clone else 'project'}"}, checks=checks)


def test_the_diff_applies_and_a_builds_files_do_not_crowd_the_work_out(tmp_path):
    fill(tmp_path / "fixture", {"run": "a\n", "linked": "a\n"})
    work = "mkdir -p src/a/b out; echo x >src/a/b/new; touch empty; chmod +x run; ln -sf run linked"
    script = [bash(f"{work}; cd out; seq 600 | xargs touch")]
    evidence = Path(
        passes(tmp_path, fixture="fixture", script=script, checks={"a": {"runs": 1}}).evidence_dir
    )
    assert "more files cut" in (evidence / "changes.diff").read_text()
    git(copy := tmp_path / "fixture", "apply", evidence / "changes.diff")
    assert (copy / "src/a/b/new").read_text() == "x\n" and (copy / "empty").exists()
    assert os.access(copy / "run", os.X_OK) and (copy / "linked").is_symlink()
