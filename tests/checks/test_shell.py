import shlex

import pytest
from hypothesis import given
from hypothesis import strategies as st

from turnproof.checks.shell import runs

NAMED = "python3 -m json.tool out.json"
RUNNING = [
    "CMD",
    "cd /work && CMD --sort-keys",
    "CMD >/dev/null 2>&1 && echo valid",
    "2>/dev/null CMD",
    "CMD |& tail -n 5",
    "set -euo pipefail\nCMD\necho $?",
    "# Let's check it\nCMD # it's fine",
    'echo "### Parsing"; CMD',
    'echo "it\'s ${#PWD}"; CMD',
    "if ! CMD; then exit 1; fi",
    "for n in 1 2; do CMD; done",
    "(cd . && CMD)",
    "{ CMD; } > log",
    "out=$(CMD) && echo ok",
    'echo "got: $(CMD | grep "a b")"',
    "echo `CMD`",
    "diff <(CMD) expected",
    "LC_ALL=C time -p CMD",
    "timeout -s KILL 30s env -u HOME A=b CMD",
    "uv run --with x CMD",
    "/bin/bash -lc 'cd . && CMD'",
    "bash -euo pipefail -c \"sh -c 'CMD'\"",
    "bash <<'END'\nCMD\nEND",
    "cat <<END\nit's text\nEND\nCMD",
    "eval 'CMD'",
    "/usr/bin/python3.12 -B -m json.tool ./out.json",
    "python -m json.tool --indent 2 $(pwd)/out.json",
    'python3 -m json.tool \\\n  "$PWD/out.json"',
    "python3 -m json.tool < out.json",
]
MENTIONING = [
    "",
    "echo CMD",
    "echo 'CMD'",
    "echo ';' CMD",
    "echo \\; CMD",
    "echo '$(CMD)'",
    'echo "\\$(CMD)"',
    "cat out.json # CMD",
    "cat out.json # ; CMD",
    "cat <<END\nCMD\nEND",
    "cat <<-'THE END'\n\tCMD\n\tTHE END",
    "cat <<< 'CMD'",
    "check='CMD'",
    "command -v CMD",
    "timeout 5 echo CMD",
    "CMD --help",
    "CMD 'open",
    "python3 -m json.tool other.json",
    "python3 -m json.tool about.json",
    "python3 -m json.tool > out.json",
    "python3 -m json.tool; cat out.json",
    "ipython3 -m json.tool out.json",
]


@pytest.mark.parametrize("line", RUNNING + MENTIONING)
def test_running_a_command_is_told_from_mentioning_it(line):
    assert runs(line.replace("CMD", NAMED), NAMED) == (line in RUNNING)


def test_each_command_of_a_named_list_must_run_but_not_its_redirections():
    assert runs("make; make test", "make && make test 2>&1")
    assert not runs("make", "make && make test")
    assert not runs("make", "# nothing")


SHELLISH = st.text("ab -;&|<>()`$'\"\\#\n{}=2", max_size=30)
WRAPPERS = st.sampled_from(
    [
        lambda line: f"bash -c {shlex.quote(line)}",
        lambda line: f"cd x && {line}",
        lambda line: f"( {line} ) 2>&1",
        lambda line: f"{line} | tail",
    ]
)


@given(SHELLISH, st.lists(WRAPPERS, max_size=4))
def test_a_command_is_found_behind_any_quoted_text_and_wrappers(text, wrappers):
    line = f"echo {shlex.quote(text)}; {NAMED}"
    for wrap in wrappers:
        line = wrap(line)
    assert runs(line, NAMED)


@given(SHELLISH, SHELLISH)
def test_quoted_text_is_never_a_command(before, after):
    assert not runs(f"echo {shlex.quote(f'{before} {NAMED} {after}')}", NAMED)


@given(SHELLISH | st.text())
def test_any_text_is_read_without_an_error(line):
    assert not runs(line, NAMED)


@pytest.mark.parametrize("piece", ["eval ", '"$(', "sh <<a ", "(", "env ", "`", "1"])
def test_a_long_repetition_is_read_to_its_end(piece):
    assert not runs(piece * 5000, NAMED)
