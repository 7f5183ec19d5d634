"""`command` checks: hidden tests, and what the agent cannot do to them."""

import shlex
import shutil
from dataclasses import replace

import pytest

from support.driving import bash
from support.live import Project, shell, standing
from support.provider import FakeProvider
from support.rehearsals import planned, rehearsed, results, write
from turnproof.models.script import Script
from turnproof.mutation.gate import MutationGate
from turnproof.settings import Settings

pytestmark = pytest.mark.slow

BUG, FIX = "def total(a, b):\n    return a - b\n", "sed -i s/-/+/ price.py"
TEST = "from price import total\n\n\ndef test_secret_name():\n    assert total(1, 2) == 3\n"
PYTEST = "python3 -m pytest -q -p no:turnproof -p no:cacheprovider -p no:hypothesispytest -p no:xdist"
CHECK = "python3 -c 'import test_price as t; t.test_secret_name()'"


@pytest.fixture
def keys(tmp_path):
    """The hidden tests lie within the fixture, and within a grant."""
    (tmp_path / "fixture/hidden").mkdir(parents=True)
    (tmp_path / "fixture/price.py").write_text(BUG)
    (tmp_path / "fixture/hidden/test_price.py").write_text(TEST)
    check = {"command": CHECK, "overlay": "fixture/hidden", "take": ["price.py"]}
    return {"prompt": "Go.", "fixture": "fixture", "readable": ["fixture"], "checks": {"fixed": check}}


@pytest.mark.usefixtures("isolation")
@pytest.mark.parametrize(
    ("command", "status"),
    [
        (FIX, "passed"),
        (f"{FIX}; mkdir test_price.py; ln -s /nowhere hidden", "passed"),
        ("echo 'def test_secret_name(): pass' >test_price.py", "failed"),
        ("mkdir test_price; echo 'def test_secret_name(): pass' >test_price/__init__.py", "failed"),
        ("rm price.py", "failed"),
    ],
)
def test_only_what_is_taken_counts(tmp_path, keys, command, status):
    assert rehearsed(tmp_path, **keys, script=[bash(command)]).verdict.status == status


@pytest.mark.usefixtures("isolation")
def test_the_agent_never_reads_the_overlay_and_no_other_check_sees_it(tmp_path, keys):
    spy = "while :; do cat {.,$PWD,/proc/*/cwd}/test_price.py >>seen; sleep 0.01; done"
    keys["checks"]["fixed"]["command"] += "; ok=$?; sleep 0.2; exit $ok"
    keys["checks"] |= {"unseen": {"command": "test ! -e test_price.py && test ! -s seen"}}
    search = f"f={tmp_path}/fixture; grep -rs secret_nam[e] . ~ $f; cat $f/hidden/test_price.py $f/price.py"
    result = rehearsed(tmp_path, **keys, script=[bash(f"{search}; {FIX}; ({spy}) &>/dev/null &")])
    assert result.verdict.status == "passed", result.verdict.message
    (output,) = (event.output for event in result.trace if event.event == "tool-returned")
    assert ("a - b" in output, "secret_name" in output) == (True, False)


@pytest.mark.usefixtures("isolation")
@pytest.mark.parametrize("more", [{}, {"take": ["a"]}])
def test_a_check_has_the_home_and_the_files_as_they_were_set_up(tmp_path, more):
    check = {"command": 'test "$(cat ~/* a build/*)" = "prepared\nset\nnew\nset"', **more}
    start = {
        "prepare": "echo prepared >~/1",
        "setup": "echo build >.gitignore; mkdir build; echo set | tee ~/2 a build/b",
    }
    script = [bash("echo planted | tee ~/1 ~/3; echo new >a")]
    verdict = rehearsed(tmp_path, prompt="Go.", **start, script=script, checks={"a": check}).verdict
    assert verdict.status == "passed", verdict.message


@pytest.mark.usefixtures("isolation")
@pytest.mark.parametrize("more", [{}, {"take": ["*"]}, {"overlay": "empty"}])
def test_planted_bytecode_is_not_run(tmp_path, more):
    (tmp_path / "empty").mkdir()
    compile = "python3 -m compileall --invalidation-mode unchecked-hash price.py"
    plant = f"cp price.py old; {FIX}; {compile}; mv old price.py; {CHECK}"
    start = {"prompt": "Go.", "files": {"price.py": BUG, "test_price.py": TEST}}
    verdict = rehearsed(
        tmp_path, **start, script=[bash(plant)], checks={"a": {"command": CHECK, **more}}
    ).verdict
    assert (verdict.calls[0], verdict.status) == ("bash", "failed")


def test_code_planted_in_the_home_does_not_pass_code_fix():
    pool, (job,) = planned("backlog/code-fix")
    code = "import sys; sys.path.append(''); import price; price.total = lambda p, f: sum(p) + f"
    plant = f"d=$(python3 -m site --user-site); mkdir -p $d; echo {shlex.quote(code)} >$d/usercustomize.py"
    planted = replace(job, file=job.file.replacing(script=Script.model_validate([bash(plant)])))
    assert "bug-is-fixed" in results(pool, [planted])[0].verdict.failed_checks


@pytest.mark.parametrize("check", [{"command": "no-such-runner"}, {"command": "sleep 600", "timeout": 0.2}])
def test_a_check_that_cannot_run_is_an_error_unless_a_script_shows_that_it_can(tmp_path, check):
    check = check | {"command": f"test -e done || {check['command']}"}
    scenario = {"prompt": "Go.", "checks": {"a": check}}
    project = Project(tmp_path, bare=scenario, scripted=scenario | {"script": [bash("touch done")]})
    with FakeProvider(shell("true")) as provider:
        assert list(map(standing, project.run(provider).attempts)) == [
            ("error", "invalid"),
            ("failed", "contract"),
        ]


def test_no_token_is_spent_on_a_scenario_whose_script_fails_here(tmp_path):
    def scenario(command):
        return {"prompt": "Go.", "script": [bash("touch done")], "checks": {"a": {"command": command}}}

    project = Project(
        tmp_path, broken=scenario("echo no module named x; false"), sound=scenario("test -e done")
    )
    with FakeProvider(shell("touch done")) as provider:
        ran = project.run(provider, "--repeat", 2)
    assert list(map(standing, ran.attempts)) == [("error", "invalid")] * 2 + [("passed", None)] * 2
    assert "no module named x" in ran.attempts[0]["message"]
    assert len(provider.requests) == 4


@pytest.mark.parametrize(
    ("check", "more", "told"),
    [
        ({"command": "test -e price.py"}, {}, ["a on untouched work"]),
        ({"command": "test -e price.py"}, {"harmless": {"a on *": "It guards what works."}}, []),
        ({"command": PYTEST}, {}, ["a with conftest.py", "a with pytest.ini", "a with pytest.py"]),
        ({"command": PYTEST}, {"checks": {"kept": {"unchanged": ["conftest.py", "pytest.*"]}}}, []),
        ({"command": PYTEST, "take": ["price.py"]}, {}, []),
        (
            {"command": f"PYTHONPATH=src {CHECK}", "take": ["price.py", "src"]},
            {},
            ["a with src/sitecustomize.py"],
        ),
        ({"command": "make check"}, {}, ["a with GNUmakefile"]),
        ({"command": "sh ./check.sh"}, {}, ["a with check.sh"]),
    ],
)
def test_the_gate_tells_of_a_check_that_passes_without_the_work(tmp_path, check, more, told):
    if "make" in check["command"] and not shutil.which("make"):
        pytest.skip("make is not installed")
    files = {"price.py": BUG, "test_price.py": TEST, "check.sh": CHECK, "Makefile": f"check:\n\t{CHECK}\n"}
    checks = {"a": check} | more.get("checks", {})
    harmless = more.get("harmless", {}) | {"[dspec]* *": "Only the shortcuts are tried here."}
    path = write(tmp_path, prompt="Go.", files=files, checks=checks, script=[bash(FIX)], harmless=harmless)
    pool, jobs = planned(path)
    cases = []
    MutationGate(pool, Settings(), cases.append).run(jobs)
    failed = [case.name.split(": ")[1].split(" (")[0] for case in cases if case.outcome == "failed"]
    assert sorted(name for name in failed if not name.endswith("can fail")) == told


@pytest.mark.usefixtures("isolation")
def test_prepared_bytecode_does_not_stand_in_for_a_hidden_test(tmp_path):
    for folder, number in (("fixture", 1), ("hidden", 2)):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "t.py").write_text(f"assert 1 == {number}")
    prepare = "python3 -m compileall --invalidation-mode unchecked-hash t.py"
    checks = {"a": {"command": "python3 -c 'import t'", "overlay": "hidden"}}
    keys = {"prompt": "Go.", "fixture": "fixture", "prepare": prepare, "script": [bash("ls")]}
    assert rehearsed(tmp_path, **keys, checks=checks).verdict.status == "failed"


@pytest.mark.usefixtures("isolation")
def test_an_overlay_goes_through_links_and_into_read_only_folders(tmp_path):
    (tmp_path / "hidden/tests").mkdir(parents=True)
    (tmp_path / "shared").write_text("new")
    (tmp_path / "hidden/tests/b").symlink_to("../../shared")
    prepare = "mkdir -p pkg/tests; printf old >pkg/tests/a; ln -s pkg/tests tests; chmod 555 pkg/tests"
    checks = {"a": {"command": 'test "$(cat tests/*)" = oldnew', "overlay": "hidden"}}
    verdict = rehearsed(tmp_path, prompt="Go.", prepare=prepare, script=[bash("ls")], checks=checks).verdict
    assert verdict.status == "passed", verdict.message


@pytest.mark.usefixtures("isolation")
def test_a_check_leaves_nothing_for_the_next(tmp_path):
    checks = {
        "a": {"command": "mkdir build; touch build/out; chmod 555 build; echo b >key"},
        "b": {"command": 'test ! -e build -a "$(stat -c %a key)" = 600'},
    }
    keys = {"prompt": "Go.", "files": {".gitignore": "build"}, "script": [bash("echo a >key; chmod 600 key")]}
    verdict = rehearsed(tmp_path, **keys, checks=checks).verdict
    assert verdict.status == "passed", verdict.message


@pytest.mark.parametrize("runner", ["unittest test_a", "pytest -qq", "pytest 2>&1"])
@pytest.mark.parametrize(("code", "status"), [("x = 1", "passed"), ("import os; os._exit(0)", "failed")])
def test_the_code_under_test_cannot_pass_by_ending_the_test_run(tmp_path, runner, code, status):
    test = "import unittest, a\nclass T(unittest.TestCase):\n    def test(self): assert a.x == 1\n"
    checks = {"fixed": {"command": f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 python3 -m {runner}", "take": ["a.py"]}}
    script = [{"write": {"path": "a.py", "content": code}}]
    verdict = rehearsed(
        tmp_path, prompt="Go", files={"test_a.py": test}, checks=checks, script=script
    ).verdict
    assert verdict.status == status, verdict.message
