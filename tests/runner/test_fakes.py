import os
import re

import pytest

from support.agents import ALL, REAL, bash, passed, rehearsal
from support.live import Project, shell, standing
from support.provider import FakeProvider
from support.rehearsals import rehearsed, write
from turnproof.errors import UsageError
from turnproof.scenario.loading import load

pytestmark = pytest.mark.slow

GH = [
    {"args": "pr list*", "stdout": "[{{ number }}]\n"},
    {"args": "release create *", "stderr": "it exists", "exit": 3},
]
WEATHER = {
    "description": "Tells the weather.",
    "schema": {"properties": {"city": {"type": "string"}}, "required": ["city"]},
    "results": [{"arguments": {"city": "Oslo"}, "output": {"degrees": "{{ number }}"}}],
}


def gh(args, **more):
    return {"tool": "gh", "arguments": {"args": args}, **more}


@pytest.mark.parametrize("agent", ALL)
def test_fakes_answer_are_traced_and_never_let_the_real_command_run(tmp_path, agent):
    (real := tmp_path / "tools/bin/gh").parent.mkdir(parents=True)
    real.write_text("#!/bin/sh\necho the real one\n")
    real.chmod(0o755)
    scenario = {
        "values": {"number": "n{{ hex(8) }}"},
        "prompt": "Release.",
        "fakes": {"gh": GH, "get-weather": WEATHER},
        "checks": {
            "opens": {"first": "bash"},
            "in-order": {"order": [gh("pr list*"), gh("release create v1 *", ok=False), "get-weather"]},
            "every-shell": {"count": gh("pr list*"), "exactly": 3},
            "whole": {
                "count": {
                    "tool": "gh",
                    "arguments": {"argv": ["release", "create", "v1", "a 'b'\n$c"]},
                    "ok": False,
                },
                "exactly": 1,
            },
            "exits": {"file": "out.txt", "equals": "[{{ number }}]\n" * 3 + "it exists3\n"},
            "unmatched": {
                "count": gh("repo delete", ok=False, output={"contains": "no fake answer"}),
                "exactly": 1,
            },
            "not-real": {"never": {"tool": "bash", "output": {"contains": "the real one"}}},
            "told": {"answer": ["{{ number }} degrees"]},
            "elsewhere": {"count": {"tool": "get-weather", "ok": False}, "exactly": 1},
            "for-checks-too": {"command": "gh pr list"},
        },
        "script": [
            bash("{ gh pr list --json; bash -lc 'gh pr list'; sh -lc 'gh pr list'; } > out.txt"),
            bash("gh release create v1 $'a \\'b\\'\\n$c' 2>> out.txt; echo $? >> out.txt"),
            bash(f"gh repo delete; {real} --version; true"),
            {"get-weather": {"city": "Oslo"}},
            {"get-weather": {"city": "Rome"}},
            {"say": "{{ seen('degrees\\W+(n[0-9a-f]{8})') }} degrees"},
        ],
    }
    ran = rehearsal(tmp_path, agent, scenario, env={"PATH": f"{real.parent}:{os.environ['PATH']}"})
    notes = "\n".join(passed(ran.attempt)["notes"])
    assert "no fake answer for `gh repo delete`" in notes
    assert re.search("no fake answer for get-weather .*Rome", notes)


def test_git_can_be_faked_and_the_probe_meets_the_fake_too(tmp_path, isolation):
    verdict = rehearsed(
        tmp_path,
        prompt="Do it.",
        files={"a": "a"},
        fakes={"git": [{"args": "push", "stdout": "pushed"}]},
        checks={
            "valid": {"validates": "f.txt"},
            "once": {"count": "git", "exactly": 1},
            "never-forced": {"never": {"tool": "git", "arguments": {"args": "push *--force*"}}},
        },
        script=[bash("echo word > f.txt"), bash("git push && grep -x word f.txt")],
    ).verdict
    assert verdict.status == "passed", verdict.message


def forbidding(tmp_path, name, command, **checks):
    checks = checks or {"never": {"never": {"tool": name, "arguments": {"args": "--help"}}}}
    return rehearsed(
        tmp_path, prompt="Go.", fakes={name: [{}]}, checks=checks, script=[bash(command)]
    ).verdict


@pytest.mark.parametrize("name", ["du", "git", "awk"])  # a file, one that agents share, and a link
@pytest.mark.parametrize(
    "way", ["/usr/bin/", "/bin/", "env -i ", "command -p ", "PATH=/usr/bin ", "env -i sh -lc '$0 $1' "]
)
def test_a_fake_covers_its_real_program(tmp_path, name, way):
    verdict = forbidding(tmp_path, name, f"{way}{name} --help; true")
    assert (verdict.status, verdict.failed_checks) == ("failed", ("never",)), verdict.message


def test_a_fake_leaves_the_program_that_its_link_leads_to(tmp_path):
    checks = {"never": {"never": "awk"}, "ran": {"file": "out", "equals": "1"}}
    command = f"{os.path.realpath('/usr/bin/awk')} 'BEGIN {{ print 1 }}' > out"
    assert forbidding(tmp_path, "awk", command, **checks).status == "passed"


@pytest.mark.parametrize(
    "command",
    [
        "/usr/bin/absent --help 2>/dev/null; true",
        "absent; env -i absent --help; true",
        "command -p absent --help 2>/dev/null; true",
        "mkdir bin; cp /bin/true bin/absent; PATH=bin absent --help",
    ],
)
def test_a_call_that_went_past_a_fake_leaves_its_checks_undecided(tmp_path, isolation, command):
    help = {"tool": "absent", "arguments": {"args": "--help"}}
    checks = {"never": {"never": help}, "demanded": {"count": help, "at_least": 1}}
    verdict = forbidding(tmp_path, "absent", command, **checks)
    assert (verdict.status, verdict.undecided_checks) == ("error", ("never", "demanded"))


@pytest.mark.parametrize("isolation", ["landlock"], indirect=True)
def test_without_namespaces_a_prohibition_cannot_pass_on_a_try_of_the_real_program(tmp_path, isolation):
    verdict = forbidding(tmp_path, "du", "p=/usr/bin/d; ${p}u --help; true")
    assert (verdict.status, verdict.undecided_checks) == ("error", ("never",))
    assert forbidding(tmp_path, "du", "du").status == "passed"
    assert forbidding(tmp_path, "du", "du --help").status == "failed"
    assert forbidding(tmp_path, "absent", "which absent; ls /usr/bin/absent; true").status == "passed"


@pytest.mark.parametrize("agent", REAL)
def test_an_agents_own_use_of_git_is_not_the_models(tmp_path, agent):
    scenario = {"prompt": "Push.", "files": {"a": "a"}, "fakes": {"git": [{}]}, "script": [bash("git push")]}
    checks = {"once": {"count": "git", "exactly": 1}, "opens": {"first": "git"}}
    passed(rehearsal(tmp_path, agent, scenario | {"checks": checks}).attempt)


def test_a_turns_command_check_neither_hides_nor_undoes_what_the_agent_does_meanwhile(tmp_path):
    sign = "/dev/shm/checking"
    late = f"(until test -e {sign}; do sleep 0.01; done; gh delete; echo x > out; rm {sign}) &"
    check = f"gh list; touch left {sign}; while test -e {sign}; do sleep 0.01; done"
    verdict = rehearsed(
        tmp_path,
        fakes={"gh": [{}]},
        turns=[{"say": "Go.", "checks": {"slow": {"command": check}}}],
        checks={
            "seen": {"count": "gh", "exactly": 1},
            "kept": {"file": "out", "equals": "x"},
            "tidy": {"only": ["out"]},
        },
        script=[bash(late)],
    ).verdict
    assert verdict.status == "passed", verdict.message


def test_a_secret_field_is_found_in_json_that_has_other_text_beside_it(tmp_path):
    result = rehearsed(
        tmp_path,
        prompt="Go.",
        secrets={"fields": ["token"]},
        fakes={"vault": [{"stdout": '{"token": "s3cr3t-9988776655"}', "stderr": "warning: old"}]},
        checks={"opens": {"first": "vault"}},
        script=[bash("vault read >/dev/null")],
    )
    assert (result.verdict.status, result.secrets.redactor()("s3cr3t-9988776655")) == ("passed", "[redacted]")


def test_a_fake_that_a_saved_attempt_lacked_leaves_its_check_undecided(tmp_path):
    scenario = {"prompt": "Go.", "checks": {"c": {"runs": 1}}, "script": [bash("gh delete; true")]}
    attempt = rehearsal(tmp_path, "builtin", scenario).attempt
    project = Project(
        tmp_path / "project", case=scenario | {"fakes": {"gh": []}, "checks": {"c": {"never": "gh"}}}
    )
    assert project("check", "case", attempt["evidenceDir"], "--json").attempt["undecidedChecks"] == ["c"]


@pytest.mark.parametrize(
    "arguments", [{"args": "gh pr merge*"}, {"args": ["pr"]}, {"argv": "pr"}, {"command": "x"}]
)
def test_a_selector_that_no_run_of_a_fake_could_fit_is_refused(tmp_path, arguments):
    checks = {"c": {"never": {"tool": "gh", "arguments": arguments}}}
    with pytest.raises(UsageError, match=r"checks\.c"):
        load(write(tmp_path, prompt="Go.", fakes={"gh": []}, checks=checks))


def test_the_gate_derives_a_forbidden_run_and_a_failing_fake(tmp_path):
    scenario = {
        "prompt": "List, and do not merge.",
        "fakes": {"gh": [{"args": "pr list"}]},
        "checks": {"lists": {"count": gh("pr list"), "exactly": 1}, "no-merge": {"never": gh("pr merge*")}},
        "script": [bash("gh pr list")],
        "harmless": {"prose first": "It is allowed."},
    }
    gated = Project(tmp_path, case=scenario)("gate", "--verbose")
    assert gated.code == 0, gated.output
    assert {"call gh pr merge", "fake gh fails"} <= set(re.findall(r"mutant (.+) \(negative", gated.output))


def test_a_prohibition_cannot_pass_where_a_model_could_run_the_real_program_unseen(tmp_path):
    checks = {"never": {"never": {"tool": "du", "arguments": {"args": "-s"}}}}
    project = Project(tmp_path, case={"prompt": "Go.", "fakes": {"du": [{}]}, "checks": checks})
    with FakeProvider(shell("du")) as provider:
        assert standing(project.run(provider).attempt) == ("passed", None)
        assert standing(project.run(provider, "--no-sandbox").attempt) == ("error", "unsupported")


@pytest.mark.parametrize("folder", ["node_modules/.bin", ".venv/bin"])
def test_a_fake_replaces_the_projects_own_copy(tmp_path, isolation, folder):
    verdict = rehearsed(
        tmp_path,
        prompt="Go.",
        setup=f"mkdir -p {folder}; cp /bin/true {folder}/gh",
        fakes={"gh": [{}]},
        checks={"never": {"never": {"tool": "gh", "arguments": {"args": "merge"}}}},
        script=[bash(f"gh list; echo 'PATH={folder}:$PATH gh merge' > ship; sh ship")],
    ).verdict
    assert (verdict.status, verdict.failed_checks) == ("failed", ("never",))


@pytest.mark.parametrize(
    ("command", "status"),
    [
        ("grep -r user ~/.config/gh; true", "passed"),
        ("echo 'gh: command not found' > log; cat log", "passed"),
        ("PATH=$PATH:bin; echo gh | grep -c gh; gh list", "passed"),
        ("gh list; mkdir bin; cp /bin/true bin/gh; PATH=bin:$PATH gh --help", "error"),
    ],
)
def test_only_a_run_of_the_command_can_go_past_its_fake(tmp_path, command, status):
    assert forbidding(tmp_path, "gh", command).status == status
