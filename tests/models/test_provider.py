import asyncio
import base64
import itertools
import json
import socket
import threading
import time
from contextlib import aclosing
from email.utils import formatdate

import pytest

from support.provider import Dropped, FakeProvider, Says, Status, chunk, frame, in_turn
from turnproof.errors import Fault, UsageError
from turnproof.models import faults, reading
from turnproof.models.conversation import Message, Request
from turnproof.models.names import ModelName
from turnproof.models.provider import UNREACHED_TRIES, Provider
from turnproof.settings import VENDORS

pytestmark = pytest.mark.anyio
KEY = "Zq81/mXw93Lp+02VbN7c5TtYy6Ka4Hd0"
HELLO = Request("", (Message("user", "hello"),))


def provider(text="compatible/m", base_url=None, **options):
    name = ModelName.parse(text, VENDORS)
    vendor = VENDORS[name.vendor].model_copy(update={"base_url": base_url} if base_url is not None else {})
    return Provider(name, vendor, **{"environ": {}} | options)


async def fault_of(relayed):
    with pytest.raises(Fault) as caught:
        await relayed.model.complete(HELLO)
    return caught.value


@pytest.mark.parametrize("path", ["", "/", "/chat/completions", "/chat/completions/"])
async def test_the_base_url_may_be_written_in_any_usual_way(relay, path):
    relayed = await relay(in_turn("hi"), path=f"{path}?version=1", key=f" {KEY}\n")
    assert (await relayed.model.complete(HELLO)).message.text == "hi"
    (sent,) = relayed.fake.requests
    assert (sent.path, sent.headers["authorization"]) == ("/v1/chat/completions?version=1", f"Bearer {KEY}")
    assert (sent.body["model"], sent.body["reasoning_effort"]) == ("real", "low")


@pytest.mark.parametrize(
    "url", [None, "localhost:80", "ftp://h", "http://", "http://h:x", "http://u:hunter2@h"]
)
def test_a_bad_base_url_is_a_usage_error_that_does_not_echo_it(url):
    with pytest.raises(UsageError, match="compatible/m") as caught:
        provider(base_url=url)
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize("key", ["", " \n", "two\nlines", "kéy"])
def test_an_unusable_key_names_its_variable(key):
    with pytest.raises(Fault, match="OPENAI_API_KEY") as caught:
        provider("openai/m", environ={"OPENAI_API_KEY": key})
    assert caught.value.cause == "auth"


@pytest.mark.parametrize(
    "failure",
    [
        Status(429),
        Status(408),
        Status(400, headers={"x-should-retry": "true"}),
        Status(503, b"<html>"),
        Status(200, {"error": {"code": 502, "message": "upstream"}}),
        Status(200, b""),
        Status(200, frame({"type": "error", "error": {"type": "overloaded_error"}})),
        Status(200, chunk({"content": "no end"}) + b'data: {"cho'),
        Dropped(),
        Dropped("half"),
    ],
)
async def test_a_transport_fault_is_retried_and_traced(relay, failure):
    relayed = await relay(in_turn(failure, "hi"))
    assert (await relayed.model.complete(HELLO)).message.text == "hi"
    assert relayed.failures() == [("provider", False)]


@pytest.mark.parametrize(
    ("failure", "cause", "message"),
    [
        (
            Status(429, {"error": {"code": "insufficient_quota", "message": "no credit"}}),
            "provider",
            "no credit",
        ),
        (Status(500, "final", {"x-should-retry": "false"}), "provider", "final"),
        (Status(400, "prompt is too long: 210000 tokens"), "limit", "outgrew"),
        (Status(400, {"error": {"code": "context_length_exceeded"}}), "limit", "outgrew"),
        (Status(404, {"detail": "no such model"}), "provider", "404: no such model"),
        (Status(403, b"go away"), "auth", "403: go away"),
        (Status(200, {"error": "bad template"}), "provider", "bad template"),
        (Status(200, {"error": {"code": "invalid_api_key"}}), "auth", "401"),
        (Status(200, {"choices": [{"finish_reason": "error", "message": {}}]}), "provider", "finish_reason"),
        (
            Status(200, {"choices": [{"finish_reason": "content_filter", "message": {}}]}),
            "provider",
            "content_filter",
        ),
        (Status(200, {"choices": []}), "provider", "not a reply"),
        (Status(200, b"<html>a portal"), "provider", "a portal"),
        (Status(307, b"", {"location": "/elsewhere"}), "provider", "redirect to /elsewhere"),
        (Status(429, "later", {"retry-after": "3600"}), "provider", "later"),
    ],
)
async def test_any_other_failure_costs_one_request(relay, failure, cause, message):
    relayed = await relay(in_turn(failure, "hi"))
    assert message in str(await fault_of(relayed))
    assert (relayed.failures(), len(relayed.fake.requests)) == ([(cause, True)], 1)


async def test_an_overload_is_retried_for_as_long_as_the_deadline_allows(relay):
    relayed = await relay(in_turn(*[Status(529)] * 8, "hi"))
    assert (await relayed.model.complete(HELLO)).message.text == "hi"
    relayed = await relay(in_turn(Status(500, "on fire")), time_left=lambda: 0.2)
    assert "500: on fire" in str(await fault_of(relayed))
    assert relayed.failures()[-2:] == [("provider", False), ("provider", True)]


def test_the_wait_may_be_in_milliseconds_or_only_in_the_body():
    assert faults.refusal(429, "", {"retry-after-ms": "1500", "retry-after": "2"}).wait == 1.5
    gemini = [{"error": {"message": "quota", "details": [{"@type": "RetryInfo", "retryDelay": "8s"}]}}]
    assert faults.refusal(429, gemini, {}).wait == 8


@pytest.mark.parametrize(
    ("failure", "cause", "requests"),
    [
        (Status(403, {"error": {"message": "Your input was flagged", "metadata": {}}}), "provider", 2),
        (Status(403, "Permission denied for this key"), "auth", 1),
        (Status(402, "Add funds"), "provider", 1),
        (Status(400, "Your credit balance is too low to access the API"), "provider", 1),
        (Status(429, "You have reached your monthly spend limit"), "provider", 1),
        (Status(429, {"error": {"code": "insufficient_quota"}}), "provider", 1),
    ],
)
async def test_only_a_refused_key_or_spent_credit_stops_the_later_requests(relay, failure, cause, requests):
    relayed = await relay(in_turn(failure))
    assert [(await fault_of(relayed)).cause for _ in range(2)] == [cause] * 2
    assert len(relayed.fake.requests) == requests


@pytest.mark.parametrize("dialect", ["chat", "responses", "messages"])
async def test_our_own_client_streams_and_asks_for_caching(relay, dialect):
    relayed = await relay(in_turn(Status(400)), dialect=dialect)
    await fault_of(relayed)
    body = relayed.fake.requests[0].body
    assert (body["stream"], "cache_control" in body) == (True, dialect == "messages")


async def test_a_server_that_was_never_reached_is_given_up_soon(monkeypatch):
    monkeypatch.setattr("turnproof.models.retries.FIRST_WAIT", 0.001)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        retried, real = [], provider(base_url=f"http://127.0.0.1:{closed.getsockname()[1]}")
        with pytest.raises(Fault, match="ConnectError"):
            await real.ask({}, seconds=30, retrying=retried.append)
    assert len(retried) == UNREACHED_TRIES - 1


async def test_retry_after_is_waited_out(relay):
    relayed = await relay(in_turn(Status(429, headers={"retry-after": "0.2"}), "hi"))
    await relayed.model.complete(HELLO)
    _, failed, responded = relayed.events
    assert responded.at - failed.at >= 0.2


def test_retry_after_may_be_a_date_or_nonsense():
    def wait(value):
        return faults.refusal(429, "", {"retry-after": value}).wait

    assert wait(formatdate(time.time() + 1000, usegmt=True)) == pytest.approx(1000, abs=100)
    assert [wait(value) for value in ("soon", "-1", "nan", "inf", formatdate(0))] == [0] * 5


async def test_after_an_auth_failure_nothing_more_is_sent(relay):
    relayed = await relay(in_turn(Status(401, "bad key"), "hi"))
    first, second = await fault_of(relayed), await fault_of(relayed)
    assert (second.cause, str(first) in str(second), len(relayed.fake.requests)) == ("auth", True, 1)


async def test_a_server_that_streams_unasked_is_understood(relay):
    stream = chunk({"content": "a\u2028"}) + chunk({"content": "b"}) + b"data: [DONE]"
    relayed = await relay(in_turn(Status(200, (stream[i : i + 1] for i in range(len(stream))))))
    assert (await relayed.model.complete(HELLO)).message.text == "a\u2028b"


async def test_an_endless_response_is_cut_off(relay, monkeypatch):
    monkeypatch.setattr(reading, "MAX_BYTES", 1 << 20)
    relayed = await relay(in_turn(Status(200, itertools.repeat(b" " * 65536))))
    assert "larger than 1 MiB" in str(await fault_of(relayed))


async def test_a_provider_that_keeps_talking_is_blamed_at_the_limit(relay, monkeypatch):
    monkeypatch.setattr("turnproof.models.provider.REQUEST_SECONDS", 0.3)
    relayed = await relay(in_turn(Status(200, itertools.repeat(b": wait\n\n"))))
    assert "no whole reply" in str(await fault_of(relayed))
    assert relayed.failures() == [("provider", True)]


@pytest.mark.parametrize("padding", [0, 440, 455, 470, 5000])
async def test_no_part_of_the_key_survives_in_an_error(relay, padding):
    echo = f"{'x ' * (padding // 2)}{KEY} {base64.b64encode(KEY.encode()).decode()} {'y ' * 900}"
    relayed = await relay(in_turn(Status(500, echo), Status(422, echo)), key=f"{KEY}\n")
    seen = f"{await fault_of(relayed)} {relayed.events}"
    assert "x x" in seen or not padding
    assert not any(KEY[start : start + 6] in seen for start in range(len(KEY) - 5))
    assert base64.b64encode(KEY.encode()).decode()[:12] not in seen


@pytest.mark.parametrize(
    "echo",
    [
        Says(f"it is {KEY}", [("bash", {"command": f"echo {KEY}"})]),
        Status(200, json.dumps({"choices": [{"message": {"content": KEY}}]}).replace("/", r"\/").encode()),
        Status(200, b"".join(chunk({"content": letter}) for letter in KEY) + chunk({}, "stop")),
    ],
)
async def test_the_key_is_scrubbed_from_a_reply(relay, echo):
    relayed = await relay(in_turn(echo), key=KEY)
    reply = str(await relayed.model.complete(HELLO))
    assert "[redacted]" in reply
    assert KEY not in reply


async def test_a_placeholder_key_does_not_shred_replies(relay):
    relayed = await relay(in_turn("run ollama"), key="ollama")
    assert (await relayed.model.complete(HELLO)).message.text == "run ollama"


async def test_connections_are_reused_and_cookies_are_not(relay):
    reply = {"choices": [{"message": {"content": "hi"}}]}
    relayed = await relay(in_turn(Status(200, reply, {"set-cookie": "a=b"})))
    for _ in range(3):
        await relayed.model.complete(HELLO)
    assert len(relayed.fake.connections) == 1
    assert "cookie" not in relayed.fake.requests[-1].headers


async def test_slots_bound_the_requests_in_flight(relay):
    pair = threading.Barrier(2, timeout=10)
    relayed = await relay(lambda body: str(pair.wait()), slots=asyncio.Semaphore(2))
    await asyncio.gather(*(relayed.model.complete(HELLO) for _ in range(6)))
    assert len(relayed.fake.connections) == 2


async def test_a_proxy_is_used_for_remote_hosts_only(relay):
    with FakeProvider(in_turn("by proxy")) as proxy:
        environ = {"HTTP_PROXY": proxy.url.removesuffix("/v1"), "NO_PROXY": "[::1]"}
        local = await relay(in_turn("direct"), environ=environ)
        assert (await local.model.complete(HELLO)).message.text == "direct"
        async with aclosing(provider(base_url="http://models.invalid/v1", environ=environ)) as remote:
            await remote.ask({}, seconds=30, retrying=print)
    assert [sent.path for sent in proxy.requests] == ["http://models.invalid/v1/chat/completions"]
