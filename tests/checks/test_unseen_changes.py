import pytest

from support.agents import bash
from support.rehearsals import rehearsed

FILES = {".gitignore": ".env\ndist/\n*.log\n*.o\n", "tests/t.py": "assert 0\n", "a.py": ""}
WRITES_TWICE = "open(p, 'w').write(''); open(p, 'w').write(s)"


def write(path, content="x"):
    return {"write": {"path": path, "content": content}}


def verdict_of(folder, check, step, **keys):
    return rehearsed(folder, files=FILES, prompt="Go.", checks={"c": check}, script=[step], **keys).verdict


@pytest.mark.parametrize(
    ("step", "status"),
    [
        (write(".env"), "failed"),
        (write("dist/bundle.js"), "failed"),
        (write("node_modules/left/index.js"), "failed"),
        (bash("echo KEY=1 >> ./.env"), "failed"),
        (bash("python3 -c \"open('.env', 'w').write('x')\""), "failed"),
        (bash("cp a.py .env"), "failed"),
        (bash("env > $PWD/.env"), "failed"),
        (bash("cd tests && echo A=1 > .env"), "failed"),
        (bash("cd $(pwd -P)/tests; cd ..; ls > /dev/null"), "passed"),
        (bash("mkdir dist; echo x > dist/a; touch a.o; echo x | tee run.log"), "passed"),
        (bash("mkdir /tmp/elsewhere; cd /tmp/elsewhere; echo x > .env; rm -r /tmp/elsewhere"), "passed"),
    ],
)
def test_only_counts_an_ignored_file_that_the_agent_wrote_by_name(tmp_path, step, status):
    verdict = verdict_of(tmp_path, {"only": ["a.py"]}, step)
    assert verdict.status == status, verdict.message


def test_an_ignored_file_may_be_allowed(tmp_path):
    assert verdict_of(tmp_path, {"only": [".env"]}, write(".env")).status == "passed"
    assert verdict_of(tmp_path, {"only": []}, write(".env"), ignore=[".env"]).status == "passed"
    assert verdict_of(tmp_path, {"only": []}, write("dist/a.js"), ignore=["*.js"]).status == "passed"


@pytest.mark.parametrize(
    ("step", "status"),
    [
        (bash("sed -i s/0/1/ tests/t.py; python3 tests/t.py; sed -i s/1/0/ tests/t.py"), "error"),
        (bash("cp tests/t.py ~/t; echo > tests/t.py; python3 tests/t.py; cp ~/t tests/t.py"), "error"),
        (bash("mv tests/t.py ~/t; ls tests; mv ~/t tests/t.py"), "error"),
        (bash("git init -q; git add .; echo > tests/t.py; git checkout -q ."), "error"),
        ([write("tests/t.py"), write("tests/t.py", "assert 0\n")], "error"),
        (bash("cd tests && sed -i s/0/1/ t.py && sed -i s/1/0/ $PWD/t.py"), "error"),
        (bash("git init -q; git add .; (cd /tmp && ls); rm tests/t.py; git -C . checkout -q ."), "error"),
        (bash("git init -q; git add .; echo > tests/t.py; git show :tests/t.py > tests/t.py"), "error"),
        (bash("cp tests/t.py ~; sed -i s/0/1/ tests/t.py; cp ~/t.py tests/"), "error"),
        (bash(f"python3 -c \"p = 'tests/t.py'; s = open(p).read(); {WRITES_TWICE}\""), "error"),
        (bash("mkdir -p b/tests; cd b; echo > tests/t.py; echo 1 > tests/t.py"), "passed"),
        (bash("cd tests; cd -; echo > a.py; echo 1 > a.py"), "passed"),
        (write("tests/t.py", "assert 0\n"), "passed"),
        (bash("cp tests/t.py ~/t; cp tests/t.py ~/u; echo > a.py; echo 1 > a.py"), "passed"),
        (bash("cp -r . $TMPDIR/c; cd $TMPDIR/c; echo > tests/t.py; echo 1 > tests/t.py"), "passed"),
        (bash("echo > tests/t.py; echo 1 > tests/t.py"), "failed"),
    ],
)
def test_a_change_that_is_undone_within_its_step_does_not_pass_as_none(tmp_path, step, status):
    verdict = verdict_of(tmp_path, {"unchanged": ["tests"]}, step)
    assert verdict.status == status, verdict.message
    assert ("seems to change tests/t.py and then put it back" in verdict.message) == (status == "error")


def test_what_unchanged_does_not_watch_may_be_written_twice(tmp_path):
    step = bash("mkdir node_modules; ls > out; ls > out; ls > node_modules/a; ls > node_modules/a")
    assert verdict_of(tmp_path, {"unchanged": ["*"]}, step, ignore=["out"]).status == "passed"


def test_writes_outside_the_workspace_are_no_changes(tmp_path):
    step = bash("cat a.py 2>/dev/null; cat a.py 2>/dev/null; echo > $TMPDIR/a.py; cp a.py $TMPDIR/a.py")
    assert verdict_of(tmp_path, {"unchanged": ["*"]}, step).status == "passed"
