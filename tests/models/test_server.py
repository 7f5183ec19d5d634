import asyncio
import threading

import httpx
import pytest

from support.provider import Dropped, Says, Status, chunk, frame, in_turn
from turnproof.models import client, server
from turnproof.models.conversation import Message, Reply, Request, ToolCall
from turnproof.models.dialects import messages, sse
from turnproof.models.script import Script
from turnproof.verdict import Usage

pytestmark = pytest.mark.anyio
KEY = "Zq81mXw93Lp02VbN7c5TtYy6Ka4Hd0"
CHAT = "/chat/completions"
WHOLE = {"model": "dearer", "messages": [{"role": "user", "content": "go"}], "unknown": 1}
STREAMED = WHOLE | {"stream": True}
CALL = chunk({"tool_calls": [{"index": 0, "id": "c1", "function": {"name": "bash", "arguments": "{}"}}]})
END = frame({"choices": [], "usage": {"prompt_tokens": 7, "completion_tokens": 3}}) + b"data: [DONE]\n\n"


async def received(relayed):
    """What an agent is given before its stream is dropped."""
    data = b""
    with pytest.raises(httpx.RemoteProtocolError):
        async with relayed.agent.stream("POST", CHAT, json=STREAMED) as response:
            async for piece in response.aiter_bytes():
                data += piece
    return data


async def test_prose_flows_at_once_and_calls_wait_until_they_are_traced(relay):
    prose, seen = chunk({"content": "hi"}), threading.Event()

    def stream():
        yield prose + CALL
        seen.wait(10)
        yield END

    relayed = await relay(in_turn(Status(200, stream())))
    async with relayed.agent.stream("POST", CHAT, json=STREAMED) as response:
        pieces = response.aiter_bytes()
        assert await anext(pieces) == prose
        seen.set()
        rest = await anext(pieces)
        assert (relayed.events[-1].calls, relayed.events[-1].usage) == (("c1",), Usage(input=7, output=3))
        assert rest + b"".join([piece async for piece in pieces]) == CALL + END


async def test_the_relay_passes_on_the_model_and_the_headers_but_no_credential(relay):
    stream = sse.encode(messages.spell(Reply(Message("assistant", "hi")), "real"))
    relayed = await relay(in_turn(Status(200, stream)), key=KEY, dialect="messages")
    headers = {"authorization": "", "x-api-key": relayed.route.token, "x-codex-turn": "b", "cookie": "c"}
    response = await relayed.agent.post("/messages?beta=true", json=STREAMED, headers=headers)
    (sent,) = relayed.fake.requests
    assert response.content == stream
    assert (sent.path, sent.body) == ("/v1/messages?beta=true", STREAMED)
    assert (sent.headers["x-api-key"], sent.headers["x-codex-turn"]) == (KEY, "b")
    assert not {"cookie", "authorization"} & sent.headers.keys()
    assert [event.model for event in relayed.events] == ["dearer"] * 2


@pytest.mark.parametrize("stop", ["refusal", "schema_enforcement_failed"])
async def test_the_calls_of_a_refused_reply_reach_nobody(relay, stop):
    refused = Reply(Message("assistant", "No.", (ToolCall("c", "bash", {"command": "rm a"}),)), stop=stop)
    relayed = await relay(in_turn(Status(200, sse.encode(messages.spell(refused, "m")))), dialect="messages")
    text = (await relayed.agent.post("/messages", json=STREAMED)).text
    assert (stop in text, "rm a" in text, "tool_use" in text) == (True, False, False)
    assert not (await relayed.model.complete(Request("", ()))).message.calls
    assert (relayed.events[-1].stop, relayed.events[-1].calls) == (stop, ())


async def test_a_server_that_cannot_stream_still_gives_the_agent_a_stream(relay):
    relayed = await relay(in_turn(Status(200, {"choices": [{"message": {"content": "hi"}}]})))
    response = await relayed.agent.post(CHAT, json=STREAMED)
    assert '"content":"hi"' in response.text
    assert response.text.endswith("data: [DONE]\n\n")


async def test_both_ends_of_the_relay_mend_ids_alike(relay):
    calls = [{"function": {"name": "a"}}] * 2
    relayed = await relay(in_turn(Status(200, {"choices": [{"message": {"tool_calls": calls}}]})))
    reply = await client.connect(relayed.route, "1").complete(Request("", ()))
    assert relayed.events[-1].calls == tuple(call.id for call in reply.message.calls)
    assert len(set(relayed.events[-1].calls)) == 2


@pytest.mark.parametrize("failure", [Dropped(), Status(200, b": wait\n\n"), Status(200, CALL)])
async def test_a_drop_that_the_agent_has_seen_nothing_of_is_a_bad_gateway(relay, failure):
    relayed = await relay(in_turn(failure, "hi"))
    assert (await relayed.agent.post(CHAT, json=STREAMED)).status_code == 502
    assert relayed.failures() == [("provider", False)]


@pytest.mark.parametrize("status", [400, 429, 529])
async def test_an_error_reaches_the_agent_as_it_came(relay, status):
    error = {"error": {"type": "own", "message": f"not {KEY}"}}
    relayed = await relay(in_turn(Status(status, error, {"retry-after": "7", "set-cookie": "a"})), key=KEY)
    response = await relayed.agent.post(CHAT, json=STREAMED)
    assert (response.status_code, response.headers["retry-after"]) == (status, "7")
    assert response.json() == {"error": {"type": "own", "message": "not [redacted]"}}
    assert (relayed.failures(), len(relayed.fake.requests)) == ([("provider", False)], 1)


async def test_a_stream_that_fails_midway_is_left_to_the_agent(relay):
    relayed = await relay(
        in_turn(Dropped("half"), Status(200, chunk({"content": "half"}) + frame({"error": "no"})))
    )
    assert b"half" in await received(relayed)
    assert (await relayed.agent.post(CHAT, json=STREAMED)).text.endswith('data: {"error":"no"}\n\n')
    assert relayed.failures() == [("provider", False)] * 2


@pytest.mark.parametrize("body", [WHOLE, STREAMED])
@pytest.mark.parametrize("echo", [Says(f"it is {KEY}"), Status(401, f"not {KEY}")])
async def test_the_key_never_reaches_the_agent(relay, echo, body):
    relayed = await relay(in_turn(echo), key=KEY)
    response = await relayed.agent.post(CHAT, json=body)
    assert "[redacted]" in response.text
    assert KEY not in f"{response.text} {relayed.events} {relayed.route}"


async def test_a_key_that_is_streamed_letter_by_letter_is_withheld(relay):
    stream = b"".join(chunk({"content": letter}) for letter in KEY) + END
    relayed = await relay(in_turn(Status(200, stream)), key=KEY)
    assert await received(relayed) == b"".join(chunk({"content": letter}) for letter in KEY[:3])
    assert relayed.failures() == [("provider", True)]


@pytest.mark.parametrize("token", ["", "Bearer ", "Bearer wrong", "Bearer é".encode()])
async def test_a_stranger_gets_nothing_and_leaves_no_trace(relay, token):
    relayed = await relay(in_turn("hi"))
    response = await relayed.agent.post(CHAT, json=WHOLE, headers={"authorization": token.strip()})
    assert (response.status_code, relayed.events, relayed.fake.requests) == (401, [], [])


async def test_no_other_path_is_relayed(relay):
    relayed = await relay(in_turn("hi"))
    assert (await relayed.agent.post("/files", json=WHOLE)).status_code == 404
    assert (await relayed.agent.get(CHAT)).status_code == 404
    assert (await relayed.agent.post("/messages/count_tokens", json=WHOLE)).json()["input_tokens"] > 0
    assert (relayed.events, relayed.fake.requests) == ([], [])


async def test_another_dialect_is_unsupported(relay):
    relayed = await relay(in_turn("hi"))
    assert (await relayed.agent.post("/messages", json=WHOLE)).status_code == 400
    assert (relayed.failures(), relayed.fake.requests) == ([("unsupported", True)], [])


@pytest.mark.parametrize(
    "body",
    [b"{", b"[]", b'{"messages": [3]}', b"[" * 3000, b'{"messages": []}' + b" " * 5000],
    ids=["cut", "list", "entry", "deep", "large"],
)
async def test_a_bad_request_is_the_agents_fault(relay, body, monkeypatch):
    monkeypatch.setattr(server, "MAX_BYTES", 4096)
    relayed = await relay(in_turn("hi"))
    assert (await relayed.agent.post(CHAT, content=body)).status_code == 400
    assert (relayed.failures(), relayed.fake.requests) == ([("agent", True)], [])


async def test_a_request_whose_agent_has_gone_frees_its_slot_and_is_not_traced(relay):
    loop, arrived, finish = asyncio.get_running_loop(), asyncio.Event(), threading.Event()

    def answer(body):
        if body.get("stream"):
            loop.call_soon_threadsafe(arrived.set)
            finish.wait(10)
        return "hi"

    relayed = await relay(answer, slots=asyncio.Semaphore(1))
    abandoned = asyncio.create_task(relayed.agent.post(CHAT, json=STREAMED))
    await arrived.wait()
    abandoned.cancel()
    await relayed.agent.post(CHAT, json=WHOLE)
    finish.set()
    assert [event.event for event in relayed.events] == ["model-requested"] * 2 + ["model-responded"]


async def test_a_bug_behind_the_endpoint_is_not_blamed_on_the_provider(relay):
    async def before(event):
        raise OSError("disk full")

    relayed = await relay(in_turn("hi"), before=before)
    assert "disk full" in (await relayed.agent.post(CHAT, json=WHOLE)).text
    assert relayed.failures() == [("harness", True)]


async def test_a_held_request_whose_agent_has_gone_is_held_to_the_end_and_not_answered(relay):
    arrived, release, released = asyncio.Event(), asyncio.Event(), asyncio.Event()

    async def before(event):
        arrived.set()
        await release.wait()
        released.set()

    relayed = await relay(in_turn("unused"), before=before)
    model = client.connect(relayed.endpoint.route(Script.model_validate([])), "1")
    abandoned = asyncio.create_task(model.complete(Request("", ())))
    await arrived.wait()
    abandoned.cancel()
    await asyncio.wait([abandoned])
    await relayed.agent.get("/")  # by its answer, the endpoint has seen the other connection close
    release.set()
    await released.wait()
    await relayed.agent.get("/")
    assert [event.event for event in relayed.events] == ["model-requested"]


@pytest.mark.parametrize("remote", [False, True])
async def test_a_route_that_redacts_keeps_secrets_from_the_model_and_the_trace(relay, remote):
    relayed = await relay(in_turn("hi"))
    route = relayed.endpoint.route(relayed.provider, redact=lambda text: text.replace(KEY, "gone"))
    model = (client if remote else relayed.endpoint).connect(route, "1")
    await model.complete(Request(KEY, (Message("user", KEY),)))
    assert [entry["content"] for entry in relayed.fake.requests[0].body["messages"]] == ["gone", "gone"]
    assert KEY not in str(relayed.events)
