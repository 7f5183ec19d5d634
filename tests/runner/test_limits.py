"""Replies that are cut off, contexts that overflow, faults that an agent gets past, and what is counted."""

import json

import pytest

from support.driving import bash, drivers
from support.live import ANSWERS, Project, is_judge, rates, standing
from support.provider import FakeProvider, Says, Status, frame, in_turn, step
from support.recording import KEYS, playing, streamed
from turnproof.errors import UsageError
from turnproof.models.conversation import Message, Reply
from turnproof.models.dialects.wire import WIRES
from turnproof.models.names import ModelName
from turnproof.models.prices import cost_of
from turnproof.settings import VENDORS, Price, Settings

pytestmark = pytest.mark.slow

FORBIDS = {"prompt": "Do it.", "checks": {"kept": {"unchanged": ["a"]}}, "timeout": 60}
MODELS = {"claude": "anthropic/claude-sonnet-4-6", "codex": "openai/gpt-5.5"}
CUTS = {"anthropic": "max_tokens", "openai": "max_output_tokens", "compatible": "length"}


def attempt_on(tmp_path, agent, provider, model, scenario=FORBIDS):
    named = ["--agent", agent, "--model", model, "--base-url", provider.url]
    return Project(tmp_path, case=scenario)("run", "--json", *named, env=KEYS).attempt


@pytest.mark.parametrize("text", ["", "Half a sen"])
@pytest.mark.parametrize("agent", drivers("builtin", "pi", "claude", "codex", "acp"))
def test_a_run_that_ends_cut_off_has_failed(tmp_path, agent, text):
    vendor = (model := MODELS.get(agent, "compatible/m")).partition("/")[0]
    cuts = [streamed(vendor, Reply(Message("assistant", text), stop=CUTS[vendor])) for _ in range(30)]
    with playing(vendor, [bash("ls")], first=[None, *cuts]) as provider:
        attempt = attempt_on(tmp_path, agent, provider, model)
    assert standing(attempt) == ("failed", "limit"), attempt["message"]
    assert CUTS[vendor] in attempt["message"] and CUTS[vendor] in attempt["stopReasons"]


@pytest.mark.parametrize("agent", drivers("builtin", "pi", "claude"))
def test_an_overflow_that_lasts_has_failed(tmp_path, agent):
    overflow = Status(400, "prompt is too long: 213462 tokens > 200000 maximum")
    with playing("anthropic", [bash("ls")], first=[None, *[overflow] * 30]) as provider:
        attempt = attempt_on(tmp_path, agent, provider, "anthropic/claude-haiku-4-5")
    assert standing(attempt) == ("failed", "limit"), attempt["message"]


OVERLOADED = {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}
STARTED = {"type": "message_start", "message": {"id": "m", "role": "assistant", "content": [], "usage": {}}}


@pytest.mark.agents
@pytest.mark.parametrize(
    ("agent", "failure"),
    [
        ("claude", Status(529, OVERLOADED)),
        ("claude", Status(200, frame(STARTED) + frame(OVERLOADED))),
        ("claude", Status(400, "prompt is too long: 213462 tokens > 200000 maximum")),
        ("claude", Status(400, "This model does not support the effort parameter.")),
        ("pi", Status(529, OVERLOADED)),
        ("pi", Status(400, "prompt is too long: 213462 tokens > 200000 maximum")),
        ("acp", Status(529, OVERLOADED)),
    ],
)
def test_an_agent_recovers_as_it_would_alone(tmp_path, agent, failure):
    script = [{"when": r"\ADo it", "steps": [bash("seq 9000 | paste -s")] * 3}]
    with playing("anthropic", script, first=[None, None, None, failure]) as provider:
        attempt = attempt_on(tmp_path, agent, provider, "anthropic/claude-sonnet-4-6")
    assert (attempt["status"], attempt["retries"]) == ("passed", 1), attempt["message"]


@pytest.mark.parametrize("agent", drivers("pi", "claude", "codex", "acp"))
def test_an_agent_that_gives_up_leaves_the_blame_with_its_provider(tmp_path, agent):
    with FakeProvider(lambda _: Status(400, "no such parameter")) as provider:
        attempt = attempt_on(tmp_path, agent, provider, MODELS.get(agent, "compatible/m"))
    assert (*standing(attempt), "400: no such parameter" in attempt["message"]) == ("error", "provider", True)


@pytest.mark.parametrize(
    "text", ['<tool_call>{"name": "bash"}</tool_call>', '{"name": "bash", "arguments": {}}']
)
def test_a_call_that_came_back_as_text_is_pointed_out(tmp_path, text):
    with FakeProvider(in_turn(text)) as provider:
        assert "tool parser" in Project(tmp_path, case=ANSWERS).run(provider).attempt["message"]


def test_reasoning_counts_against_the_limit(tmp_path):
    usage = {"prompt_tokens": 40, "completion_tokens": 10, "total_tokens": 9050}
    call = {"id": "c", "function": {"name": "bash", "arguments": '{"command": "ls"}'}}
    reply = {"choices": [{"message": {"tool_calls": [call]}}], "usage": usage}
    with FakeProvider(in_turn(Status(200, reply))) as provider:
        attempt = Project(tmp_path, case=ANSWERS).run(provider, "--max-tokens", 1000).attempt
    assert (attempt["cause"], len(provider.requests)) == ("budget", 1)
    assert (attempt["usage"]["output"], attempt["usage"]["reasoning"]) == (9010, 9000)


@pytest.mark.parametrize(
    ("prices", "cost"),
    [({}, 0.125), ({"input": 2, "output": 1}, 0.25), ({"input": 2, "output": 1, "cache_write": 4}, 0.4)],
)
def test_cache_writes_have_their_own_price_and_the_settings_override_it(prices, cost):
    body = {"content": [], "usage": {"cache_creation_input_tokens": 100_000}}
    settings = Settings(prices={"anthropic/claude-haiku-4-5": Price(**prices)} if prices else {})
    name, usage = (
        ModelName.parse("anthropic/claude-haiku-4-5:low", VENDORS),
        WIRES["messages"].decode_reply(body).usage,
    )
    assert cost_of(name, usage, VENDORS["anthropic"], settings) == pytest.approx(cost)


@pytest.mark.parametrize(
    "model", ["openai/gpt-5.5:minimal", "anthropic/claude-opus-5-6:off", "openai/gpt-4o:low"]
)
def test_a_level_that_the_model_is_known_to_lack_is_refused(model):
    with pytest.raises(UsageError, match="has no thinking level"):
        ModelName.parse(model, VENDORS)


def test_the_judge_sees_a_long_answer_that_came_with_a_last_call(tmp_path):
    answer = " ".join(f"point-{number}" for number in range(330))

    def model(body):
        if is_judge(body):
            return rates("complete" if answer in json.dumps(body) else "failed")
        return "See above." if step(body) else Says(answer, [("bash", {"command": "ls"})])

    with FakeProvider(model) as provider:
        attempt = Project(tmp_path, case=FORBIDS | {"criteria": "It is whole."}).run(provider).attempt
    assert attempt["validationOutcome"] == "accepted"
