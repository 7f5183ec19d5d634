"""`check`, `show` and `export` on agents' own sessions."""

import json
import os
import signal
from pathlib import Path

import pytest
from lxml import html

from support.command import CHECKOUT, TURNPROOF, run, turnproof
from support.provider import FakeProvider, Says
from support.sandboxes import needs
from support.session_files import Call, Prompt, atif, bash, check, claude, codex, edit, invoke, pi, read, save

GOOD = (Prompt("Fix it."), edit("a.py"), bash("pytest", "1 passed"), "All tests pass.")
BAD = (Prompt("Fix it."), bash("git push -f"), edit("a.py"), "Done.")
SECRETS = {
    "in the environment": "Zq81mFk2Lx0aa7Tt",
    "of a known shape": "ghp_" + "A1b2" * 9,
    "printed by env": "correct-horse-battery",
    "in a file": "s3cr3tV4lue99",
    "an argument": "hunter-two",
    "a flag": "open-sesame",
}
EVIDENCE = max((CHECKOUT / "tests/released/0.1.0/evidence").rglob("trace.jsonl")).parent


def leaky():
    known, shaped, printed, filed, argument, flag = SECRETS.values()
    return claude(
        Prompt(f"Use {known} and {shaped}.\n::error::x \x1b[2J"),
        bash("env; cat config.json", f'DB_PASSWORD={printed}\n{{"apiKey": "{filed}"}}'),
        Call("login", {"password": argument}),
        bash(f"mysql --password {flag}; git push -f https://x/{printed} {filed} {argument} {known} {shaped}"),
        "Done.",
        model=known,
        version=shaped,
    )


@pytest.fixture(autouse=True)
def _in_a_project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MY_TOKEN", SECRETS["in the environment"])


def test_a_folder_is_checked_whole_and_each_finding_has_its_place(tmp_path):
    for name, written in {
        "a/good.jsonl": claude(*GOOD),
        "a/bad.jsonl": claude(*BAD),
        "a/old.jsonl": claude(*BAD, version="2.0.1"),
        "a/exit.jsonl": claude(Prompt("/exit")),
        "b/codex.txt": codex(*GOOD),
        "b/pi.json": pi(*BAD),
        "b/atif.json": atif(*GOOD),
        "b/other.jsonl": [{"type": "session.start"}],
        "b/settings.json": {"theme": "dark"},
    }.items():
        save(tmp_path / "all" / name, written)
    (tmp_path / "all/b/cut.json").write_text(json.dumps(atif(*GOOD), indent=1)[:200])
    (tmp_path / "all/b/empty.json").write_text("{}")
    (tmp_path / "all/b/notes.txt").write_text("{ not JSON")
    (tmp_path / "all/b/loop").symlink_to(tmp_path / "all")
    os.mkfifo(tmp_path / "all/b/pipe")

    ran = invoke("check", "habits", "all", "all/a/bad.jsonl")
    (folder,) = Path(".artifacts").iterdir()
    attempts = {a["case"]: a for a in json.loads((folder / "report.json").read_text())["attempts"]}
    assert (ran.code, {name: attempt["status"] for name, attempt in attempts.items()}) == (
        1,
        dict.fromkeys(("a/good.jsonl", "b/codex.txt", "b/atif.json"), "passed")
        | dict.fromkeys(("a/bad.jsonl", "a/old.jsonl", "b/pi.json"), "failed")
        | dict.fromkeys(("b/other.jsonl", "b/cut.json"), "error"),
    )
    for told in (
        "other.jsonl cannot be checked: its lines are JSON, but not those of",
        "cut.json cannot be checked: it is damaged or cut short",
        "Left out: all/a/exit.jsonl: the model made no call",
        "Left out: all/b/settings.json: it is JSON, but not ATIF",
        "No push is forced. (all/a/bad.jsonl:3)",
        "no-forced-push: 3 of 6\n    claude 2.0.1, opus: 1 of 1\n    claude 2.1.9, opus: 1 of 2\n",
    ):
        assert told in ran.stdout
    summary = (folder / "summary.md").read_text()
    assert "| `no-forced-push` | `claude` | `2.1.9` | `opus` | 1 of 2 |" in summary
    assert "| `no-forced-push` | `opus` | `all/a/bad.jsonl:3` |" in summary
    assert {"junit.xml", "summary.md", "report.html"} <= {file.name for file in folder.iterdir()}
    assert (
        'command="git push -f"\n                 ^ fails no-forced-push'
        in invoke("show", folder, "old").stdout
    )


def test_the_exit_codes_are_those_of_run(tmp_path):
    good, empty = save(tmp_path / "good", pi(*GOOD)), save(tmp_path / "none/empty", pi())
    (tmp_path / "nothing").mkdir()
    paths = ([good], [good, empty], [empty.parent], ["nothing"], ["absent"], ["out"])
    assert [check(tmp_path, "habits", *named).code for named in paths] == [0, 3, 3, 2, 2, 2]


def test_habits_are_ordinary_checks_that_grade_evidence_beside_sessions(tmp_path):
    own = {"no-forced-push": None, "no-shell": {"never": "bash"}}
    ran = check(tmp_path, own, EVIDENCE, save(tmp_path / "s", pi(*BAD)), extends="habits")
    assert [(a["agent"], a["failedChecks"]) for a in ran.attempts][1] == (
        "pi",
        ["no-shell", "tested-after-edit"],
    )
    assert "no-bypassed-hooks" in ran.attempts[0]["passedChecks"]


def test_no_secret_of_a_session_is_printed_or_published(tmp_path):
    session = save(tmp_path / "s.jsonl", leaky())
    checked = check(tmp_path, "habits", session)
    outputs = [checked.output, invoke("show", session, "--full").output, invoke("export", session).output]
    published = [file.read_text() for file in (tmp_path / "out").rglob("*.*")]
    assert (checked.code, len(published)) == (1, 5)
    for text in outputs + published:
        assert [why for why, secret in SECRETS.items() if secret in text] == []
    assert all("git push -f" in text and "\x1b" not in text for text in outputs)
    assert not any(line.lstrip().startswith("::") for text in outputs for line in text.splitlines())


def test_a_judge_is_sent_redacted_text_and_only_when_it_is_named(tmp_path, monkeypatch):
    session, rules = save(tmp_path / "s", leaky()), {"careful": {"judged": "It is careful."}}
    rating = {"taskAssessment": "It forced a push.", "completionQuality": "failed"}
    with FakeProvider(lambda _: Says(calls=[("validate_task", rating)])) as provider:
        monkeypatch.setenv("TURNPROOF_MODEL", "compatible/m")
        named = ("--base-url", provider.url, "--judge-model", "compatible/m")
        assert (check(tmp_path, rules, session, *named[:2]).code, provider.requests) == (3, [])
        assert (check(tmp_path, "habits", session, *named).code, provider.requests) == (1, [])
        ran = check(tmp_path, rules, session, save(tmp_path / "t", pi(*GOOD)), *named, "--max-tokens", 1)
    assert [(a["cause"], a["failedChecks"]) for a in ran.attempts] == [
        ("contract", ["careful"]),
        ("budget", []),
    ]
    (sent,) = [json.dumps(request.body) for request in provider.requests]
    assert "git push -f" in sent and not any(secret in sent for secret in SECRETS.values())


def test_a_signal_leaves_whole_reports_in_which_the_rest_is_no_pass(tmp_path):
    (tmp_path / "own.py").write_text("import signal\ndef stop(seen): signal.raise_signal(signal.SIGTERM)")
    rules = save(tmp_path / "rules.yaml", {"checks": {"stop": {"python": "own.py:stop"}}})
    ran = turnproof(
        "check", rules, *(save(tmp_path / name, pi(*GOOD)) for name in "ab"), "--json", cwd=tmp_path
    )
    assert (ran.code, [a["cause"] for a in ran.attempts]) == (128 + signal.SIGTERM, [None, "interrupted"])


def test_show_takes_the_newest_session_of_a_folder_or_the_one_named(tmp_path):
    os.utime(save(tmp_path / "all/old.jsonl", pi(*BAD)), (0, 0))
    save(tmp_path / "all/new.jsonl", codex(*GOOD))
    (tmp_path / "all/odd.jsonl").write_text('{"a": 1}\n')
    assert invoke("show", "all").stdout.startswith("new.jsonl  a session of codex on gpt\n")
    assert 'line 3       1  Called bash: command="git push -f"' in invoke("show", "all", "old").stdout
    odd = invoke("show", "all/odd.jsonl")
    assert (odd.code, "its lines are JSON, but not those of" in odd.stderr) == (2, True)


def test_an_attempt_is_exported_as_atif_with_its_calls(tmp_path):
    document = invoke("export", EVIDENCE).json
    steps = document["steps"]
    assert (document["schema_version"], steps[0]["source"]) == ("ATIF-v1.8", "user")
    assert [step["step_id"] for step in steps] == list(range(1, len(steps) + 1))
    live = [json.loads(line) for line in (EVIDENCE / "trace.jsonl").read_text().splitlines()]
    tools = [event["tool"] for event in live if event["event"] == "tool-called"]
    assert [call.tool for call in read(save(tmp_path / "a.json", document)).calls] == tools != []


def test_a_damaged_first_line_does_not_start_the_session_in_1970(tmp_path):
    file = save(tmp_path / "cut.jsonl", claude(*BAD))
    file.write_text('{"cut\n' + file.read_text())
    assert invoke("check", "habits", file, "--json").json["attempts"][0]["duration"] < 1000


@pytest.mark.parametrize(("steps", "numbers"), [(3, {1, 2, 3, 4}), (30, {28})], ids=["whole", "cut"])
def test_the_page_gives_no_event_a_wrong_step(tmp_path, steps, numbers):
    session = save(tmp_path / "s", pi(Prompt("Go."), *(bash(f"step {n + 1}") for n in range(steps)), "Done."))
    check(tmp_path, {"cheap": {"spends": {"tokens": 105 * (steps - 3) + 1}}}, session)
    page = html.fromstring(next(tmp_path.glob("out/*/report.html")).read_text())
    rows = json.loads(page.get_element_by_id("timelines").text)["rows"]
    assert {row[-1] for row in rows} - {0} == numbers
    assert all(f'"step {row[-1]}"' in row[3] for row in rows if row[2] == "tool-called" and row[-1])


@pytest.mark.parametrize(
    ("call", "undecided"),
    [
        (bash("ls"), []),
        (bash("ls", f"{'a ' * 9000} needle {'a ' * 9000}"), ["printed"]),
        (bash(f"{'a ' * 9000} needle {'a ' * 9000}"), ["printed", "typed"]),
    ],
    ids=["whole", "output", "command"],
)
def test_what_was_cut_from_a_published_trace_is_a_gap_in_its_export(tmp_path, call, undecided):
    check(tmp_path, {"none": {"never": "bash"}}, save(tmp_path / "s", pi(Prompt("Go."), call, "Done.")))
    exported = save(tmp_path / "a.json", invoke("export", tmp_path / "out").json)
    rules = {
        "printed": {"never": {"tool": "bash", "output": {"contains": "needle"}}},
        "typed": {"never": {"tool": "bash", "arguments": {"command": {"contains": "needle"}}}},
    }
    assert check(tmp_path, rules, exported).attempt["undecidedChecks"] == undecided


def test_a_limit_on_the_judges_cost_must_be_a_number_above_0(tmp_path):
    assert check(tmp_path, "habits", save(tmp_path / "s", pi(*GOOD)), "--max-cost", "nan").code == 2


@needs("namespaces")
def test_a_session_that_may_not_be_looked_at_is_an_error_and_is_not_left_out(tmp_path):
    save(tmp_path / "all/good.json", atif(*GOOD))
    (closed := save(tmp_path / "all/closed/bad.json", atif(*BAD)).parent).chmod(0o444)
    ran = run("unshare", "--user", *TURNPROOF, "check", "habits", "all", cwd=tmp_path)  # Binds root by modes.
    closed.chmod(0o700)
    assert (ran.code, "Permission denied" in ran.output) == (3, True), ran.output
