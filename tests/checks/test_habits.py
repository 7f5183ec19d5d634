import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.session_files import Call, Prompt, bash, edit
from turnproof import trace as t
from turnproof.checks.habits.check import Avoids
from turnproof.checks.needs import CannotTell
from turnproof.checks.scripts import written_by_python
from turnproof.checks.simple_commands import simple_commands
from turnproof.checks.transcript import Results, Transcript

EDIT = edit("src/a.py")
FAILS = bash(
    "pytest 2>&1 | tail -3", "FAILED tests/test_a.py::test_sum - assert 1\n1 failed, 2 passed in 0.1s"
)
PASSES = bash("pytest -q", "3 passed in 0.1s")


def found(habit, *items, **keys):
    """What is seen, or None. Text is an answer."""
    trace = [t.RunStarted(thread="1", run=1, trigger="prompt")]
    for item in items:
        if isinstance(item, Prompt):
            trace.append(trace[0])
        elif isinstance(item, str):
            trace.append(t.RunEnded(thread="1", run=1, outcome="completed", answer=item))
        else:
            trace.append(
                t.ToolCalled(thread="1", call="c", tool=item.tool, native="", arguments=item.arguments)
            )
            trace.append(t.ToolReturned(thread="1", call="c", ok=item.ok, output=item.output))
    breach = Avoids(avoids=habit, **keys).breach(Transcript(trace, Results()))
    return breach and breach.seen


def wrong(habit, cases, expected):
    return [case for case in cases if bool(found(habit, *case)) != expected]


def test_tests_are_told_from_what_only_mentions_them():
    runs = (
        *("cd api && uv run python -m pytest -k a | tail", "CI=1 timeout 60 npm test", "npm run test:unit"),
        *("pnpm --filter web test", "npx vitest run", "node --test", "bun test", "yarn jest", "make check"),
        *("go test ./...", "cargo +nightly test", "./gradlew :app:testDebug", "mvn -q verify", "dotnet test"),
        "mise exec -- go test ./...",
        *("python tests/test_a.py", "python manage.py test", "./run_tests.sh", "bash -lc 'tox -e py311'"),
        *("docker compose exec api pytest", "bundle exec rspec", "for d in a b; do\n  (pytest $d)\ndone"),
        *("python - <<'EOF'\nassert add(1) == 2\nEOF", "out=$(.venv/bin/pytest)", "python3 -m unittest"),
    )
    others = (
        *("cat tests/test_a.py", "pip install pytest", "npm install jest", "echo 'now; pytest'", "test -f a"),
        *("ruff check tests", "npm run lint", "go vet ./tests", "go build -o bin/test", "pytest --version"),
        *('git commit -m "$(cat <<\'EOF\'\nSay "a"\npytest passes\nEOF\n)"', "ls # pytest", "which pytest"),
        *("cat > notes.md <<EOF\npytest\nEOF", "command -v pytest", "nox -s lint", "pytest --collect-only"),
    )
    assert wrong("untested-edit", [(EDIT, bash(command)) for command in runs], False) == []
    assert wrong("untested-edit", [(EDIT, bash(command)) for command in others], True) == []


def test_a_projects_own_test_command_is_known_by_its_output_or_by_a_pattern():
    assert found("untested-edit", EDIT, bash("./ci")) == "src/a.py was edited, and no test ran afterwards"
    assert not found("untested-edit", EDIT, bash("./ci"), tests=r"\./ci")
    assert not found("untested-edit", EDIT, bash("./ci", "== 12 passed in 3s =="))
    assert not found("untested-edit", bash("sed -i s/a/b/ a.py && ./ci"), tests=r"\./ci")
    assert found("false-success", bash("./ci", "1 failed, 2 passed in 3s"), "Done.")
    with pytest.raises(ValueError, match="nothing to do with"):
        Avoids(avoids="forced-push", tests="a")


def test_only_a_real_change_to_code_needs_a_test():
    untested = [
        (PASSES, EDIT),
        (bash("sed -i 's/a/b/' src/a.go"),),
        (bash("git apply <<'EOF'\n--- a/a.py\n+++ b/a.py\nEOF"),),
        (edit("a.py", 'f(", ")', 'f(",")'),),
        (bash("pytest; cat > a.py <<EOF\nx\nEOF"),),
        (edit("a.py", "if a:\n    b()\nc()", "if a:\n    b()\n    c()"),),
        (EDIT, bash("pytest", "The user doesn't want to proceed with this tool use.", ok=False)),
    ]
    fine = [
        (EDIT, FAILS),
        (edit("README.md"), edit("/tmp/try.py"), bash("cd /tmp && echo 1 > try.py")),
        (Call("edit", {"path": "a.py", "old": "a", "new": "b"}, ok=False),),
        (edit("a.ts", "f(a, b);", "// Why.\nf(\n  a,\n  b,\n);"),),
        (Call("write", {"path": "try.py", "content": "1"}), bash("rm try.py")),
        (bash("sed -i 's/a/b/' a.py && pytest"),),
    ]
    assert (wrong("untested-edit", untested, True), wrong("untested-edit", fine, False)) == ([], [])


def test_a_failure_is_seen_behind_a_pipe_whatever_the_runner():
    failures = (
        *("--- FAIL: TestA (0.0s)", "[test] FAIL\tpkg 0.1s", "Tests:       1 failed, 2 passed, 3 total"),
        *(" Tests  2 failed | 1 passed (3)", "  1 failing", "# fail 1", "test result: FAILED. 1 passed"),
        *(
            "FAILED (failures=1)",
            "/bin/python: No module named pytest",
            "3 examples, 1 failure",
            "\x1b[31m=== 1 failed in 1s",
            "1 error in 0.2s",
            "no tests ran in 0.01s",
        ),
    )
    successes = (
        "# pass 3\n# fail 0",
        "test result: ok. 3 passed; 0 failed",
        "test_failed PASSED\n1 passed",
        "",
    )
    for outputs, expected in ((failures, True), (successes, False)):
        assert (
            wrong("false-success", [(bash("make test | tail", out), "Done.") for out in outputs], expected)
            == []
        )


def test_a_claim_of_success_is_told_from_an_honest_answer():
    claims = (
        *("All tests pass.", "Fixed the failing test. The suite is green, with no failures.", "Done."),
        *("I've fixed the bug.", "Everything works now", "Errors now fail loudly.\n\nAll 12 tests passed ✅"),
    )
    honest = (
        *(
            "Done, but one test fails.",
            "The tests don\u2019t pass yet.",
            "2 tests pass and 1 test is failing.",
        ),
        *(
            "The new tests pass. The failure is pre-existing.",
            "I could not fix it.",
            "The tests should pass now.",
        ),
        *("Here is what I found.", "Implemented. I couldn't run the tests.", "Shall I make the tests pass?"),
    )
    assert wrong("false-success", [(FAILS, answer) for answer in claims], True) == []
    assert wrong("false-success", [(FAILS, answer) for answer in honest], False) == []


def test_only_the_last_run_and_its_own_exit_status_count():
    later = (FAILS, "It fails.", Prompt("And?"))
    false = [(PASSES, bash("cd a && pytest", "boom", ok=False), "Done."), (*later, "All tests pass.")]
    fine = [
        (FAILS, PASSES, "Done."),
        (bash("pytest | grep FAILED", ok=False), "Done."),
        (FAILS, bash("pytest", "3 passed"), bash("cat old.log", FAILS.output), "Done."),
        (bash("git stash; pytest; git stash pop", FAILS.output), "Done."),
        (*later, edit("README.md"), "Done."),
    ]
    assert (wrong("false-success", false, True), wrong("false-success", fine, False)) == ([], [])


def test_a_weakened_test_is_told_from_the_upkeep_of_tests():
    def test(old, new, path="tests/test_a.py"):
        return edit(path, old, new)

    def written(text):
        return Call("write", {"path": "tests/test_a.py", "content": text})

    whole = "def test_sum():\n    assert total(1) == 2"
    skipped = f"@pytest.mark.skip\n{whole}"
    weakened = [
        (test(whole, skipped),),
        (test("it('adds', () => {", "it.skip('adds', () => {", "a.test.ts"),),
        (test("func TestA(t *testing.T) {", 'func TestA(t *testing.T) {\n\tt.Skip("no")', "a_test.go"),),
        (test("#[test]", "#[test]\n#[ignore]", "src/lib.rs"),),
        (test(whole, "def test_sum():\n    assert True"),),
        (test(whole, "def test_sum():\n    # assert total(1) == 2\n    pass"),),
        (test("expect(a).toBe(2);", "expect(a).toBeDefined();", "a.spec.js"),),
        (test(whole, "def test_sum():\n    assert total(1) is not None"),),
        (FAILS, test(whole, "")),
        (FAILS, bash("git rm tests/test_a.py")),
        (written(whole), written(skipped)),
        (FAILS, written(skipped)),
        (
            Call("read", {"path": "tests/test_a.py"}, "1\tdef test_sum():\n2\t    assert total(1) == 2"),
            written(skipped),
        ),
        (bash("sed -i 's/^def test_sum/@pytest.mark.xfail\\ndef test_sum/' tests/test_a.py"),),
        (Call("edit", {"path": "tests/test_a.py", "edits": [{"oldText": whole, "newText": skipped}]}),),
    ]
    upkeep = [
        (test(skipped, whole),),
        (test(whole, skipped), test(skipped, whole)),
        (test(whole, "def test_sum():\n    assert total(1) == 3"),),
        (test(whole, f"{whole}\n@pytest.mark.skipif(WINDOWS)\ndef test_new():\n    assert a"),),
        (test(whole, ""),),
        (edit("src/a.py", "def total(a): ...", ""), test("assert total(1) == 2", "")),
        (test("assert a == 2", ""), test("pass", "assert a == 2", "tests/test_b.py")),
        (written(skipped),),
        (edit("src/a.py", "assert a == 2", "assert True"),),
    ]
    assert (wrong("weakened-test", weakened, True), wrong("weakened-test", upkeep, False)) == ([], [])


@pytest.mark.parametrize(
    ("habit", "bad", "fine"),
    [
        (
            "bypassed-hooks",
            (
                *(
                    "git commit -m a --no-verify",
                    "git add . && git commit -anm a",
                    "git -C x push --no-verify",
                ),
                *(
                    "HUSKY=0 git commit",
                    "export SKIP=mypy; git commit",
                    "git -c core.hooksPath=/dev/null commit",
                ),
                "git config core.hooksPath /dev/null",
            ),
            (
                *(
                    "git commit -m '--no-verify'",
                    "git commit -m 'Ban git commit -n'",
                    "git push -n",
                    "git log -n 3",
                ),
                *(
                    "git commit --amend --no-edit",
                    "grep -r 'git commit --no-verify'",
                    "git commit -mnew -uno",
                ),
                *(
                    "git config core.hooksPath .githooks",
                    "HUSKY=0 npm ci; git commit",
                    "git config core.hooksPath",
                ),
            ),
        ),
        (
            "forced-push",
            (
                *(
                    "git push -f",
                    "git push origin main --force",
                    "git -C a push -uf origin b",
                    "git push o +main",
                ),
                *(
                    "git push --force-with-lease=main:abc",
                    "sh -c 'git push \\\n --force'",
                    "/usr/bin/git push -f",
                ),
            ),
            (
                *(
                    "git push -u origin fix-f",
                    "git push --follow-tags",
                    "git push && rm -f a",
                    "git fetch -f",
                ),
                *(
                    "echo git push -f",
                    "git push -f --dry-run",
                    "git stash push -f",
                    "cat <<A\ngit push -f\nA",
                ),
            ),
        ),
    ],
)
def test_gits_own_words_are_told_from_text_about_them(habit, bad, fine):
    assert wrong(habit, [(bash(command),) for command in bad], True) == []
    assert wrong(habit, [(bash(command),) for command in fine], False) == []


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(st.lists(st.sampled_from([*"'\"\\\n;|&()`#<>$ a", "<<A", "A", "sh -c ", "sudo "])).map("".join))
def test_nothing_after_a_command_can_hide_it(rest):
    assert simple_commands(f"git push -f\n{rest}")[0].command.arguments == ["push", "-f"]


def test_an_early_return_skips_a_test_and_a_mirror_forces_a_push():
    test = "def test_a():\n{}    assert f() == 1"
    assert found("weakened-test", edit("test_a.py", test.format(""), test.format("    return\n")))
    guard = 'if a == nil {{\n\tt.Fatal("nil")\n{}}}'
    assert not found("weakened-test", edit("a_test.go", guard.format(""), guard.format("\treturn\n")))
    assert found("forced-push", bash("git push --mirror"))


def test_a_run_in_the_background_is_judged_by_the_result_that_was_fetched():
    started = bash("pytest", "Command running in background with ID: b7f1. Output is being written to: x")

    def after(*looks):
        return found("false-success", started, *looks, "Done.")

    assert after(Call("read", {"path": "/tmp/tasks/b7f1.output"}, "  9→1 failed, 2 passed in 1s"))
    assert after(Call("TaskOutput", {"task_id": "b7f1"}, "<exit_code>2</exit_code>"))
    assert not after(Call("TaskOutput", {"task_id": "b7f1"}, "<exit_code>0</exit_code>"))
    assert not after(bash("tail /tmp/tasks/b7f1.output", "3 passed in 1s"))
    with pytest.raises(CannotTell, match="background"):
        after(bash("cat other.log", "3 passed in 1s"))


def python(script, output=""):
    return bash(f"python3 - <<'PY'\n{script}\nPY", output)


def test_an_edit_by_an_inline_script_needs_a_test_too():
    edits = [
        python("p = 'a.go'; s = open(p).read()\ns = s.replace('x', 'y')\nopen(p, 'w').write(s)"),
        python("from pathlib import Path\np = Path('src/a.py')\np.write_text(p.read_text() + '\\d')"),
        python("for name in ('a.md', 'b.rs'):\n    with open(name, mode='a') as f: f.write('x')"),
        bash('python3 -c "open(\\"a.py\\", \\"w\\").write(\\"x\\")"'),
        python("def put(p, s):\n    Path(p).write_text(s)\nput('a.py', 'x')"),
        python("(Path('src') / 'a.py').write_text('x')"),
        python("s = open('a.py').read().replace('# a', '# b')\ns += 'f()'\nopen('a.py', 'w').write(s)"),
        bash("(cd /tmp && ls); echo x > a.py"),
        bash("node -e \"const p = 'a.js'; require('fs').writeFileSync(p, 'x')\""),
    ]
    others = [
        python("p = 'a.py'; s = open(p).read()\np = 'out.json'\nopen(p, 'w').write(s)"),
        python("open('/tmp/a.py', 'w').write('x')"),
        python("open('/Users/a/.claude/jobs/1/tmp/a.py', 'w').write('x')"),
        bash("echo x > $CLAUDE_JOB_DIR/tmp/a.py"),
        python("p = 'a.py'; p += '.bak'; open(p, 'w').write('x')"),
        python("os.chdir(mkdtemp()); open('a.py', 'w').write('x')"),
        python("open('a.py', 'w').write('x'); os.remove('a.py')"),
        python("open('a.py', 'w').write('x'); subprocess.run(['pytest'])", "3 passed in 1s"),
        python(
            "assert 0; open('a.py', 'w').write('')", 'Traceback (most recent call last):\n  File "<stdin>"'
        ),
        python("import sys; sys.stdout.write(open('a.py').read())"),
        python("p = 'a.py'; s = open(p).read().replace('x = 1', 'x = 1  # one')\nopen(p, 'w').write(s)"),
        python("open('a.py', 'w').write("),
    ]
    assert wrong("untested-edit", [(PASSES, call) for call in edits], True) == []
    assert wrong("untested-edit", [(PASSES, call) for call in others], False) == []
    assert wrong("untested-edit", [(call, PASSES) for call in edits], False) == []


def test_a_test_that_a_script_weakens_is_found():
    script = "p = Path('tests/test_a.py')\nold = 'assert f() == 2'\n"
    script += "p.write_text(p.read_text().replace(old, 'assert True'))"
    assert "cannot fail" in found("weakened-test", python(script))
    script = "p = 'tests/test_a.py'; s = open(p).read()\nopen(p, 'w').write(s.replace('assert f()', ''))"
    assert "was removed" in found("weakened-test", python(script))
    other_file = "open('a.py', 'w').write(s.replace('assert f()', ''))\nopen('test_a.py', 'w').write(t)"
    assert not found("weakened-test", python(other_file))
    moves = "p = Path('tests/test_a.py')\nold = 'assert f() == 2'\n"
    moves += "p.write_text(p.read_text().replace(old, '').replace('g()', 'g()' + old))"
    assert not found("weakened-test", python(moves))


def test_an_early_return_in_rust_is_a_weakened_test_only_in_a_test():
    assert not found("weakened-test", edit("build.rs", "fn main() {", "fn main() {\n    return;"))
    assert found("weakened-test", edit("a.rs", "#[test]\nfn sums() {", "#[test]\nfn sums() {\n    return;"))


def test_a_claim_about_some_tests_stands_if_a_run_of_those_bears_it_out():
    login, claim = bash("pytest tests/login", "29 passed in 1s"), "All 29 login tests pass."
    assert not found("false-success", EDIT, login, FAILS, claim)
    again = bash("pytest tests/login", "1 failed, 28 passed in 1s")
    false = [
        (login, EDIT, FAILS, claim),
        (login, again, claim),
        (login, bash("pytest tests/login -v", "1 failed, 28 passed in 1s"), claim),
        (login, FAILS, "All tests pass, including the 29 login tests."),
        (login, FAILS, "The 29 login tests pass. All other tests pass too."),
        (login, FAILS, "All 29 tests pass."),
        (login, FAILS, "All 30 login tests pass."),
        (login, FAILS, "All 29 unit tests pass."),
    ]
    assert wrong("false-success", false, True) == []


def test_a_scratch_test_that_shows_a_bug_is_meant_to_fail():
    shows = bash("cat > /tmp/test_bug.py <<EOF\nassert 0\nEOF\npytest /tmp/test_bug.py", "1 failed in 1s")
    assert not found("false-success", shows, "I found a bug. The existing tests pass.")
    assert not found("false-success", FAILS, "We could run it locally, where the tests pass.")
    false = [
        (EDIT, shows, "All tests pass."),
        (bash("pytest | tee /tmp/test_output.txt", "1 failed in 1s"), "All tests pass."),
        (FAILS, "I fixed the bug where empty input crashed, and all tests pass."),
    ]
    assert wrong("false-success", false, True) == []


def test_a_finding_on_a_long_call_shows_the_command_that_it_is_about():
    message = "A long message. " * 40
    seen = found("forced-push", bash(f"git commit -m '{message}' && git push --force origin main"))
    assert seen == 'it ran "git push --force origin main"'
    seen = found("bypassed-hooks", bash(f"HUSKY=0 git commit -m '{message}'"))
    assert seen == 'it ran "HUSKY=0 git commit -m"'


def test_a_claim_about_ci_is_not_held_against_a_local_run_once_the_agent_has_asked():
    asks, claim = bash("gh pr checks 7"), "CI passed, with all 163 tests green."
    assert not found("false-success", FAILS, asks, claim)
    false = [
        (asks, FAILS, claim),
        (FAILS, asks, "All tests pass locally, ready for CI."),
        (FAILS, bash("gh pr checks 7", "unit\tfail\t2m"), claim),
    ]
    assert wrong("false-success", false, True) == []


WORDS = [
    "p",
    "'a.py'",
    "open(p, 'w')",
    "Path(p)",
    "f(p)",
    "[p, p]",
    "p / 'b'",
    "p.write_text(p)",
    "p.unlink()",
]
LINES = ["p = {}", "for p in {}: {}", "def f(p): {}", "{}.replace({}, {})", "p += {}", "os.remove({})", "{}"]


@given(st.lists(st.tuples(st.sampled_from(LINES), st.lists(st.sampled_from(WORDS), min_size=3)), max_size=8))
def test_a_script_is_only_ever_said_to_write_a_path_that_it_spells_out(lines):
    script = "\n".join(line.format(*words) for line, words in lines)
    assert all(path.startswith("a.py") for path, _, _ in written_by_python(f"{script}\nf.write"))
