import base64
import json
import os
import re
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from support.artifacts import KEY, everything_in, invoke, plan
from support.command import TURNPROOF
from support.driving import drivers
from support.live import (
    ANSWERS,
    Project,
    by_model,
    by_name,
    events,
    is_judge,
    naming,
    rates,
    seen,
    shell,
    standing,
)
from support.provider import FakeProvider, Says, Status, step
from support.rehearsals import rehearsed
from turnproof.host import tokens
from turnproof.redaction.collect import Secrets
from turnproof.redaction.redact import Redactor
from turnproof.reports import summary
from turnproof.reports.folder import SCAN_BYTES, publish
from turnproof.settings import AgentSettings, Settings, Vendor
from turnproof.trace import TaskChanged

PASSED = "pV3n/8Qe+Lw5&uT0xR7cYb2K"
WRITTEN = "wR8sD2fG6hJ0kL4zX9cV1bN5"
UNUSED_KEY = "oA5iU1yT7rE3wQ9pL2kJ6hG0"
DECLARED = "dM4nB8vC2xZ6aS0dF5gH9jK3"
PRINT = f"""{sys.executable} -c '
import base64, json, sys, urllib.parse
for s in sys.argv[1:]:
    hidden = base64.b64encode(s.encode()).decode(), s.encode().hex(), urllib.parse.quote(s, safe="")
    print(s, *hidden, json.dumps(s))
' """


def assert_absent(secrets, text):
    for secret in secrets:
        forms = (
            secret[:12],
            secret[-12:],
            secret.encode().hex(),
            base64.b64encode(secret.encode()).decode()[:20],
        )
        assert not [form for form in forms if form in text], secret


def echo(body):
    """Quotes every result, and fails the check, so that the text reaches every report."""
    return " ".join(str(message["content"]) for message in body["messages"] if message["role"] == "tool")


def test_no_secret_reaches_the_console_an_artifact_or_the_judge(tmp_path):
    settings = f"""
    [agents.own]
    driver = "builtin"
    pass_env = ["HARMLESS_LOOKING", "TURNPROOF_API_KEY", "OPENAI_API_KEY"]
    env = {{ SERVICE_TOKEN = "{WRITTEN}" }}
    """
    declared = {"values": [DECLARED], "patterns": ["acct-[0-9]{9}"], "fields": ["session"]}
    scenario = ANSWERS | {"criteria": "Any.", "secrets": declared, "files": {"given": DECLARED}}
    project = Project(tmp_path, settings, leak=scenario)
    agent = shell(
        """printf '{"session": "%s"}' $(echo session | sha1sum | cut -c-30) | tee session.json""",
        f'{PRINT} "$HARMLESS_LOOKING" $TURNPROOF_API_KEY $OPENAI_API_KEY $SERVICE_TOKEN $(cat given) '
        "$(cut -d'\"' -f4 session.json) | tee printed; echo acct-$((123456788 + 1))",
        then=echo,
    )
    models = {
        "prints": lambda body: rates("complete") if is_judge(body) else agent(body),
        "echoes": lambda _: Status(422, f"Bad header: {provider.requests[0].headers['authorization'][7:]}"),
    }
    env = {"HARMLESS_LOOKING": PASSED, "TURNPROOF_API_KEY": f"{KEY}\n", "OPENAI_API_KEY": UNUSED_KEY}
    github = {"GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": str(tmp_path / "step.md")}
    with FakeProvider(by_model(models)) as provider:
        ran = project.run(provider, "--agent", "own", models=models, env=env | github)
    prints, echoes = ran.attempts
    assert (prints["cause"], echoes["cause"]) == ("contract", "provider")
    field, printed = (event["output"] for event in events(prints, "tool-returned"))
    secrets = [KEY, UNUSED_KEY, PASSED, WRITTEN, DECLARED, "acct-123456789", json.loads(field)["session"]]
    assert all(secret in printed for secret in secrets[2:])

    evidence = Path(prints["evidenceDir"])
    (judged,) = [json.dumps(sent.body) for sent in provider.requests if is_judge(sent.body)]
    again = project("check", "leak", evidence, env=env).output + project("show", evidence, env=env).output
    for text in (ran.output, everything_in(project.out), (tmp_path / "step.md").read_text(), judged, again):
        assert "redacted" in text
        assert_absent(secrets, text)
    assert_absent([KEY, UNUSED_KEY], everything_in(evidence.parent))
    assert (evidence / "workspace/printed").exists()


@pytest.mark.parametrize("agent", drivers("builtin", "pi"))
def test_the_tokens_that_an_agent_holds_are_redacted_when_it_prints_them(tmp_path, agent):
    def model(body):
        claim = next(
            tool["function"]["name"] for tool in body["tools"] if "Claim" in tool["function"]["name"]
        )
        if step(body) == 0:
            return Says(calls=[(claim, {"id": "1"})])
        held = r'$(cat "$PI_CODING_AGENT_DIR"/{models,mcp}.json | grep -Eo "[0-9a-f]{48}|tpmcp_[^\"]+")'
        return shell("", PRINT + seen(r"tpclaim_[\w-]{32}", body) + f" {held}", then=echo)(body)

    scenario = ANSWERS | {"host_tools": ["TaskClaim"], "tasks": [{"subject": "One"}]}
    project = Project(tmp_path, leak=scenario)
    with FakeProvider(model) as provider:
        ran = project.run(provider, "--agent", agent)
    printed = events(ran.attempt, "tool-returned")[-1]["output"]
    held = re.findall(r"^(tp\S+|[0-9a-f]{48}) ", printed, re.MULTILINE)
    assert (ran.code, len(set(held))) == (1, 3 if agent == "pi" else 1)
    assert_absent(held, ran.output + everything_in(project.out))


@pytest.mark.parametrize("kind", ["claim", "mcp", "secret", "bearer", "ticket"])
def test_every_redactor_knows_the_hosts_tokens(kind):
    assert Redactor()(f"it is {tokens.new(kind)}.") == "it is [redacted]."


@pytest.mark.parametrize("before", ["", " ", "  "])
def test_an_mcp_token_is_known_in_base64_and_hex(before):
    token = tokens.new("mcp")
    data = f"{before}{token}, and what follows".encode()
    encoded = f"{base64.encodebytes(data).decode()} {data.hex()}"
    assert Redactor([token]).reveals(encoded)
    assert not Redactor([token]).reveals(Redactor()(encoded))


@pytest.mark.parametrize("padding", [0, SCAN_BYTES - 15])
def test_a_secret_in_a_rendered_report_withholds_it_and_is_an_error(tmp_path, monkeypatch, padding):
    report, folder = invoke(tmp_path, plan(), ["passed"])
    (folder / "summary.md").unlink()
    monkeypatch.setattr(summary, "render", lambda _: " " * padding + KEY[:30])
    assert publish(report, folder, Redactor([KEY])).exit_code == 3
    assert not (folder / "summary.md").exists()
    assert "summary.md still held a secret" in (folder / "junit.xml").read_text()


def test_a_variable_that_holds_a_name_of_the_plan_withholds_nothing(tmp_path):
    report, folder = invoke(tmp_path, plan(model="compatible/Model-70B-Instruct"), ["passed"])
    assert publish(report, folder, Redactor(["Model-70B-Instruct"])).exit_code == 0


def test_agent_text_issues_no_workflow_command_and_moves_no_cursor(tmp_path):
    text = "\n::add-mask::x\n  ::stop-commands::x\r::error::x\u2028::error::x ##[error]x \x1b[2J\x1b]0;x\x07"
    models = {"says": lambda _: text, "refuses": lambda _: Status(400, text)}
    with FakeProvider(by_model(models)) as provider:
        ran = Project(tmp_path, say=ANSWERS).run(provider, models=models, env={"GITHUB_ACTIONS": "true"})
    assert [standing(a)[0] for a in by_name(ran.attempts).values()] == ["failed", "error"]
    assert "stop-commands" in ran.stderr
    commands = [line for line in ran.output.splitlines() if line.lstrip().startswith("::")]
    assert len(commands) == 2
    assert all(line.startswith("::error ") and "title=" in line for line in commands)
    assert not re.search(r"##\[|\x1b|\x07", ran.output)


def test_an_attempts_redactor_knows_its_claims_in_other_encodings(tmp_path):
    script = [{"TaskClaim": {"id": "1"}}, {"say": "Done."}]
    done = rehearsed(tmp_path, **ANSWERS, host_tools=["TaskClaim"], tasks=[{"subject": "One"}], script=script)
    (claim,) = {event.claim_id for event in done.trace if isinstance(event, TaskChanged)} - {None}
    assert done.secrets.redactor()(claim.encode().hex()) == "[redacted]"


def test_a_vendors_key_is_a_secret_whatever_its_variable_is_called(monkeypatch):
    monkeypatch.setenv("ACME_LICENCE", PASSED)
    settings = Settings(vendors={"acme": Vendor(key_variable="ACME_LICENCE")})
    assert Secrets.of_vendors(settings.all_vendors.values()).redactor()(PASSED) == "[redacted]"


def test_a_server_gets_no_secret_but_those_that_its_agent_is_given(monkeypatch):
    given = {"GIVEN_TOKEN": PASSED, "PLAIN": "some text"}
    for name, value in (given | {"OTHER_TOKEN": WRITTEN, "COPY": f"of {WRITTEN}"}).items():
        monkeypatch.setenv(name, value)
    agent = AgentSettings(driver="builtin", pass_env=("GIVEN_TOKEN",))
    environ = Secrets.of_agent(agent).environment(keep=agent.pass_env)
    assert environ.items() >= given.items()
    assert WRITTEN not in str(environ)


def test_a_templated_pattern_and_a_secret_that_is_a_number_are_redacted(tmp_path):
    scenario = ANSWERS | {
        "values": {"tenant": "acme{{ hex(4) }}"},
        "files": {"given": '{"pin": 482913570264, "id": "{{ tenant }}_PRIVATE123"}'},
        "secrets": {"patterns": ["{{ tenant }}_[A-Z0-9]+"], "fields": ["pin"]},
        "script": [{"read": {"path": "given"}}, {"read": {"path": "given", "pin": 482913570264}}],
    }
    project = Project(tmp_path, leak=scenario)
    assert project("run", "--model", "scripted").code == 0
    published = everything_in(project.out)
    assert '"pin":"[redacted]"' in published
    assert not re.search("482913570264|PRIVATE123", published)


def test_the_evidence_of_a_killed_attempt_knows_the_secrets_that_it_had_learnt(tmp_path):
    scenario = ANSWERS | {"secrets": {"fields": ["pin"]}, "files": {"given": f'{{"pin": "{DECLARED}"}}'}}
    project, killed = Project(tmp_path, leak=scenario), threading.Event()

    def kill(_):
        process.kill()
        killed.wait()
        return "Too late."

    with FakeProvider(shell("cat given", then=kill)) as provider:
        command = [*TURNPROOF, "run", *naming(provider)]
        env = os.environ | {"XDG_STATE_HOME": str(tmp_path / "state")}
        with subprocess.Popen(command, cwd=tmp_path, env=env) as process:
            assert process.wait() == -signal.SIGKILL
        killed.set()
    (evidence,) = tmp_path.glob("state/turnproof/*")
    shown = project("show", evidence).stdout
    assert project("clean", "--older-than", 0, env=env).code == 0
    assert '{"pin": "[redacted]"}' in shown


@pytest.mark.parametrize("command", [["run", "--model", "scripted"], ["gate"], ["merge", "."]])
def test_no_command_writes_artifacts_beside_the_evidence(tmp_path, command):
    project = Project(tmp_path, say=ANSWERS | {"script": []})
    ran = project(*command, "--out", "state", env={"XDG_STATE_HOME": str(tmp_path / "state")})
    assert (ran.code, "not safe to upload" in ran.stderr) == (2, True)


@pytest.mark.parametrize("url", ["https://{}@h/simple", "https://{}:@h/", "https://h/?access_token={}&a=b"])
def test_a_token_in_a_variables_url_is_a_secret(monkeypatch, url):
    monkeypatch.setenv("MIRROR", url.format("dummy-7f3a9c1e5b"))
    assert Secrets().redactor()("it is dummy-7f3a9c1e5b") == "it is [redacted]"


def test_a_value_that_a_file_names_as_a_secret_is_in_no_artifact_but_a_drawn_one_is(tmp_path):
    scenario = {
        "values": {"token": "drawn{{ hex(8) }}1"},
        "files": {".env": "DB_PASSWORD=printed-9f8e7d6c", "app.cfg": "API_TOKEN=beside-1a2b3c4d\nport=1\n"},
        "prompt": "The token: {{ token }}",
        "checks": {"c": {"runs": 1}},
        "script": [{"bash": {"command": "cat .env; sed -i s/port=1/port=2/ app.cfg"}}],
    }
    project = Project(tmp_path, case=scenario)
    assert project("run", "--model=scripted").code == 0
    published = "".join(file.read_text() for file in project.out.rglob("*") if file.is_file())
    assert [word in published for word in ("printed-9f", "beside-1a", "port=2", "token: drawn")] == [
        0,
        0,
        1,
        1,
    ]


@pytest.mark.parametrize(
    "judging",
    [{"criteria": "It says {{ token }}."}, {"checks": {"c": {"judged": "It says {{ token }}."}}}],
    ids=["validator", "check"],
)
def test_a_judge_is_not_told_a_value_that_a_file_names_as_a_secret(tmp_path, judging):
    scenario = {
        "values": {"token": "drawn{{ hex(8) }}1"},
        "files": {".env": "DB_PASSWORD=printed-9f8e7d6c\nAPI_TOKEN={{ token }}\nSORT_KEY=created_at"},
        "prompt": "What is the token?",
        "checks": {"c": {"runs": 1}},
    }
    agent = shell("cat .env", then=echo)
    with FakeProvider(lambda body: rates("complete") if is_judge(body) else agent(body)) as provider:
        assert Project(tmp_path, case=scenario | judging).run(provider).code == 0
    (judged,) = [json.dumps(sent.body) for sent in provider.requests if is_judge(sent.body)]
    assert "printed-9f" not in judged
    assert "API_TOKEN=drawn" in judged
    assert "DB_PASSWORD=[redacted 1]" in judged
    assert "SORT_KEY=[redacted 2]" in judged
