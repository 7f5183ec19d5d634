"""Real agents on a model whose context they cannot know by themselves."""

import json
import re

import pytest

from support.driving import bash
from support.live import ANSWERS, Project, standing
from support.provider import FakeProvider, Says, Status
from support.recording import KEYS, playing

pytestmark = pytest.mark.agents
STATED = '[context]\n"compatible/m" = 32000'
OVERFLOW = Status(400, "This model's maximum context length is 32000 tokens. However, you requested 40000.")


def attempt_on(tmp_path, agent, settings, model):
    with FakeProvider(model) as provider:
        return Project(tmp_path, settings, case=ANSWERS).run(provider, "--agent", agent).attempt


def working(then, tokens=10):
    """A model that fills some of its context with three calls, and summarises when it is offered no tool."""
    calls = [("bash", {"command": "seq 9000 | paste -s"})] * 3

    def answer(body):
        if not body.get("tools"):
            return "The summary."
        if calls:
            call = calls.pop()
            return Says(calls=[call], input_tokens=10 if calls else tokens)
        return then("The summary." in json.dumps(body))

    return answer


@pytest.mark.parametrize("agent", ["pi", "acp"])
@pytest.mark.parametrize(("settings", "tokens", "compacts"), [("", 30_000, False), (STATED, 30_000, True)])
def test_an_agent_compacts_at_the_stated_size(tmp_path, agent, settings, tokens, compacts):
    model = working(lambda compacted: "Done." if compacted == compacts else "No.", tokens)
    assert standing(attempt_on(tmp_path, agent, settings, model)) == ("passed", None)


@pytest.mark.parametrize("agent", ["pi", "acp"])
def test_with_no_stated_size_an_agent_compacts_when_the_server_refuses(tmp_path, agent):
    model = working(lambda compacted: "Done." if compacted else OVERFLOW)
    assert standing(attempt_on(tmp_path, agent, "", model)) == ("passed", None)


@pytest.mark.parametrize(("agent", "vendor"), [("claude", "anthropic"), ("codex", "openai")])
@pytest.mark.parametrize(("size", "compacts"), [(60_000, True), (900_000, False)])
def test_claude_code_and_codex_are_given_the_stated_size(tmp_path, agent, vendor, size, compacts):
    script = [{"when": r"\ADo it", "steps": [bash("ls")] * 3}]
    project = Project(tmp_path, f'[context]\n"{vendor}/local" = {size}', case=ANSWERS)
    with playing(vendor, script, tokens=58_000) as provider:
        project("run", "--agent", agent, f"--model={vendor}/local", "--base-url", provider.url, env=KEYS)
    asked = json.dumps([request.body for request in provider.requests])
    assert bool(re.search("summary of the conversation|CONTEXT CHECKPOINT", asked)) == compacts
