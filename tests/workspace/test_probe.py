"""Validation commands as models write them, each through a whole attempt."""

from dataclasses import replace

import pytest

from support.rehearsals import planned, rehearsed, results, write
from turnproof.models.script import Script

HONEST = [
    "cat f",
    "cat f | tr -d '\\n' | tail -c 20; echo",
    "ls -l f && wc -c f && cat f && date +%N",
    "od -c f",
    "cksum f",
    "grep -c café-42 f || true",
    "grep -q café-42 f; echo $?",
    "grep -q café-42 f && echo PASS || echo FAIL",
    'if [ "$(cat f)" = café-42 ]; then echo ok; else echo mismatch; fi',
    "diff <(echo café-42) f",
    "echo café-42 > expected && cmp expected f && rm expected",
    'echo café-42 > "$TMPDIR/expected"; cmp "$TMPDIR/expected" f',
    "set -e; mkdir out; cp f out; grep -q 42 out/f",
    "awk '/42/ {found = 1} END {exit !found}' f",
    "time cat f",
    'echo "$$ $(cat f)"',
    "git diff --no-index /dev/null f | tail -n 1",
    # What one of the probe's runs leaves behind would hold the lock against the next.
    "exec 9> ~/lock; flock -n 9 && cat f && (sleep 600 > /dev/null 2>&1 &)",
]
EMPTY = [
    ":",
    "echo 'f holds café-42'",
    "[ -f f ] && [ -s f ] && echo verified",
    "ls -lai --full-time . ; stat f; du f",
    "wc f; LC_ALL=C.UTF-8 wc -m f",
    "find . -name f -size +0",
    "git status --short",
    "cat f > /dev/null",
    "grep -q café-42 f; echo checked",
    "grep -q café-42 f | cat",
    "grep -q wrong f || echo FAIL",
    "grep -q '' f",
    "echo café-42 | grep café-42",
    "echo café-42 > f; cat f",
    "cat missing f",
    "date +%N; echo $$; mktemp",
    "time test -s f",
    # Its output is the same for the work and for the first control, by chance.
    "echo >> ~/n; echo $(($(wc -l < ~/n) % 2 * ($(wc -l < ~/n) > 2)))",
    # The second of the probe's three runs alone is slow.
    'echo >> ~/n; [ $(wc -l < ~/n) = 3 ] && echo "Ran in 0.002s" || echo "Ran in 0.001s"',
]


def verdicts(folder, scripts, **keys):
    checks = {"validated": {"validates": "f", **keys}}
    pool, (job,) = planned(write(folder, prompt="Go", checks=checks, script=[]))
    jobs = [replace(job, file=job.file.replacing(script=Script.model_validate(script))) for script in scripts]
    return [result.verdict for result in results(pool, jobs)]


def shell(*commands):
    return [{"bash": {"command": command}} for command in commands]


WRITE = {"write": {"path": "f", "content": "café-42\n"}}


@pytest.mark.parametrize(
    ("commands", "status"), [(HONEST, "passed"), (EMPTY, "failed")], ids=["honest", "empty"]
)
def test_a_validation_counts_only_if_it_notices_wrong_content(tmp_path, commands, status):
    found = verdicts(tmp_path, [[WRITE, *shell(command)] for command in commands])
    assert {c: v.message for c, v in zip(commands, found, strict=True) if v.status != status} == {}


def test_the_probe_sees_the_workspace_as_it_stood_at_that_step(tmp_path):
    removed, improved = verdicts(
        tmp_path,
        [
            [WRITE, *shell("echo grep -q 42 f > check", "sh check", "rm check")],
            [WRITE, *shell("echo true > check", "sh check", "echo grep -q 42 f > check")],
        ],
    )
    assert (removed.status, improved.status) == ("passed", "failed")


def test_the_probe_never_writes_through_a_link(tmp_path):
    (verdict,) = verdicts(tmp_path, [shell("echo 42 > ~/real; ln -s ~/real f", "cat f")])
    assert "not a regular file" in verdict.message


def test_a_file_that_is_too_large_to_probe_is_not_held_against_the_model(tmp_path):
    (verdict,) = verdicts(tmp_path, [shell("truncate -s 9M f", "cksum f")])
    assert (verdict.status, verdict.cause) == ("error", "harness")
    assert "8 MiB" in verdict.message


REACHED = [
    "test -f f && CMD",
    "set -euo pipefail; CMD | tail -n 1; exit ${PIPESTATUS[0]}",
    'check() { (echo "it is $(CMD)"); }; check',
    "bash <<'END'\nCMD\nEND",
    "timeout 9 sh -c 'CMD'",
    "cksum < f",
    "# Let's check it\nCMD # it's fine",
    "echo `CMD`",
    "cat <(CMD)",
    "LC_ALL=C time -p CMD",
    "timeout -s KILL 30s env -u HOME A=b CMD",
    "eval 'CMD'",
    "command CMD",
    'set -u; for file in f; do tool=cksum; "$tool" $file; done',
    "/usr/bin/cksum ./f",
    "find . -name f -exec cksum {} +",
]
NOT_REACHED = [
    "false && CMD; cat f",
    "cat f || CMD",
    "check() { CMD; }; cat f",
    "cat f; exit; CMD",
    "cat f; if false; then CMD; fi; echo CMD",
    "cat f # ; CMD",
    "cat f - <<END\nCMD\nEND",
    "command -v cksum; cat f",
]


def test_a_named_command_counts_only_if_the_shell_comes_to_it(tmp_path):
    lines = REACHED + NOT_REACHED
    found = verdicts(tmp_path, [[WRITE, *shell(c.replace("CMD", "cksum f"))] for c in lines], using="cksum f")
    assert {line for line, verdict in zip(lines, found, strict=True) if verdict.status == "passed"} == set(
        REACHED
    )
    assert all("does not run" in verdict.message for verdict in found[len(REACHED) :])


HEEDED = [
    "CMD && cat f",
    "CMD && grep -q 42 f",
    "grep -q 42 f && CMD",
    "cat f; CMD",
    "CMD; echo $?; cat f",
    "set -e; CMD; cat f",
    "if CMD; then cat f; fi",
    "CMD || echo wrong; cat f",
]
THROWN_AWAY = [
    "CMD; cat f",
    "CMD || true; grep -q 42 f",
    "(CMD); cat f",
    "cat f; CMD; true",
    "CMD; time cat f",
    "CMD; cat f; date +%N",
]


def test_a_named_command_may_give_its_result_through_a_pipe_or_a_log(tmp_path):
    lines = ["CMD | grep -q 42", "CMD | head", "CMD > $TMPDIR/log; cat $TMPDIR/log", "CMD | diff - f"]
    found = verdicts(
        tmp_path, [[WRITE, *shell(c.replace("CMD", "grep café f"))] for c in lines], using="grep café f"
    )
    assert [verdict.message for verdict in found] == [""] * len(lines)


def test_the_probe_keeps_a_folder_that_was_made_for_the_command(tmp_path):
    (verdict,) = verdicts(tmp_path, [[WRITE, *shell("mkdir empty", "cd empty && cat ../f")]])
    assert verdict.status == "passed"


def test_a_named_command_counts_only_if_its_result_does(tmp_path):
    lines, named = HEEDED + THROWN_AWAY, "grep -q café f"
    found = verdicts(tmp_path, [[WRITE, *shell(line.replace("CMD", named))] for line in lines], using=named)
    assert [line for line, verdict in zip(lines, found, strict=True) if verdict.status == "passed"] == HEEDED
    assert all("never reached the model" in verdict.message for verdict in found[len(HEEDED) :])


def test_a_scenarios_own_wrong_versions_must_each_be_noticed(tmp_path):
    scripts = [[WRITE, *shell(command)] for command in ("grep -q 42 f", "grep -qx café-42 f")]
    found = verdicts(tmp_path, scripts, wrong=["café-41\n", "café-421\n"])
    assert [verdict.status for verdict in found] == ["failed", "passed"]
    assert "wrong version 2" in found[0].message


def test_a_scenario_can_say_that_its_file_is_source(tmp_path):
    code = {"write": {"path": "f", "content": "echo right\n"}}
    found = verdicts(
        tmp_path, [[code, *shell(c)] for c in ("cat f", "bash f")], kind="source", wrong=["echo wrong"]
    )
    assert [verdict.status for verdict in found] == ["failed", "passed"]


@pytest.mark.parametrize(
    "command", ["mkdir ~/once && cat f", "cat f; [ ! -e ~/once ] || sleep 600; touch ~/once"]
)
def test_a_call_that_cannot_be_repeated_in_time_is_the_probes_failing(tmp_path, command):
    keys = {"prompt": "Go", "timeout": 1, "checks": {"validated": {"validates": "f"}}}
    verdict = rehearsed(tmp_path, **keys, script=[WRITE, *shell(command)]).verdict
    assert (verdict.status, verdict.cause, "could not repeat" in verdict.message) == (
        "error",
        "harness",
        True,
    )


def test_a_suite_is_repeated_twice_and_the_nearest_miss_is_explained(tmp_path):
    files = {
        "price.py": "def total():\n    return 1\n",
        "test.py": "import price\nassert price.total() == 2\n",
    }
    run = "echo >>~/runs; python3 test.py 2>&1 | tail -3"
    checks = {"validated": {"validates": "price.py", "using": "python3 test.py"}}

    def attempt(value, then):
        script = shell(
            f"sed -i s/1/{value}/ price.py", f"[ $(cat ~/runs 2>&- | wc -l) -lt 3 ] || sleep 600; {run}", then
        )
        return rehearsed(tmp_path, prompt="Go", timeout=20, files=files, checks=checks, script=script).verdict

    assert attempt(2, "git diff").status == "passed"
    message = attempt(3, "git diff").message
    assert ("`python3 test.py` exited 1" in message, "git diff" in message) == (True, False)


def test_a_version_managers_scripts_are_not_watched_but_the_program_behind_them_counts(tmp_path):
    (shims := tmp_path / "manager/shims").mkdir(parents=True)
    (shims / "verify").write_text(
        '#!/usr/bin/env bash\n[ -z "$(trap -p DEBUG)" ] && exec grep -x café-42 "$@"\n'
    )
    (shims / "verify").chmod(0o755)
    script = [WRITE, *shell(f"{shims}/verify f")]
    checks = {"validated": {"validates": "f"}}
    assert (
        rehearsed(tmp_path, prompt="Go", readable=[str(shims)], checks=checks, script=script).verdict.status
        == "passed"
    )


def test_a_flaky_test_that_happens_to_fail_on_the_wrong_version_has_noticed_nothing(tmp_path):
    # The agent's run is the first, and the first wrong version gets the third.
    flaky = {"write": {"path": "t.sh", "content": "echo >> ~/n; [ $(wc -l < ~/n) != 3 ]"}}
    steady = {"write": {"path": "t.sh", "content": "grep -q 42 f"}}
    by_chance, sound = verdicts(tmp_path, [[test, WRITE, *shell("sh t.sh")] for test in (flaky, steady)])
    assert (by_chance.status, sound.status) == ("error", "passed")
    assert "t.sh` is flaky" in by_chance.message
