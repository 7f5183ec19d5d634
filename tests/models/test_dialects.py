from dataclasses import replace
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from turnproof.models.conversation import Message, Reply, Request, Tool, ToolCall
from turnproof.models.dialects import chat, messages, responses, sse
from turnproof.models.dialects.fields import DONE, with_distinct_ids
from turnproof.models.dialects.wire import WIRES
from turnproof.verdict import Usage

every_wire = pytest.mark.parametrize("wire", WIRES.values(), ids=WIRES)
texts = st.text(st.sampled_from('ab \n\r"\\\u2028\x85é😀'), min_size=1).filter(str.strip)
arguments = st.dictionaries(texts, texts | st.integers(), max_size=2)
calls = st.lists(st.builds(ToolCall, st.uuids().map(str), st.sampled_from(["a", "b"]), arguments), max_size=3)
said = st.builds(Message, st.just("assistant"), texts, calls.map(tuple))
TWO_CALLS = [("a", {"x": 1}), ("a", {"x": 2})]


def plain(message):
    return replace(message, native=None)


def chat_reply(**message):
    return chat.decode_reply({"choices": [{"message": message}]})


@every_wire
@given(texts, said)
def test_a_request_survives_the_wire(wire, text, message):
    results = [Message("tool", text, call=call.id) for call in message.calls]
    request = Request(
        text, (Message("user", text), message, *results), (Tool("a", text, {"type": "object"}),)
    )
    assert wire.decode_request(wire.encode_request(request, "m", None)) == request


@every_wire
@given(said, st.lists(st.integers(0, 3000), max_size=8))
def test_a_reply_survives_the_wire_whole_or_cut_anywhere(wire, message, cuts):
    reply = Reply(message, Usage(input=9, output=4, cached=2))
    data, frames = sse.encode(wire.spell(reply, "m")), sse.Frames()
    pieces = [data[start:end] for start, end in pairwise([0, *sorted(cuts), None])]
    events = [sse.decode(frame) for piece in pieces for frame in frames.feed(piece)]
    for body in (wire.encode_reply(reply, "m"), wire.assemble(events)):
        decoded = wire.decode_reply(body)
        assert (plain(decoded.message), decoded.usage) == (message, reply.usage)


@every_wire
def test_a_stream_without_its_end_is_no_reply(wire):
    events = list(wire.spell(Reply(Message("assistant", "hi")), "m"))
    assert wire.assemble(events[:-2]) is None


@every_wire
def test_nothing_of_a_call_comes_before_the_event_that_is_held(wire):
    events = list(wire.spell(Reply(Message("assistant", "hi", (ToolCall("c", "launch", {}),))), "m"))
    held = [wire.fragment(event) for event in events].index(None)
    assert "launch" not in str(events[:held])


def test_frames_may_use_crlf_comments_and_no_last_blank_line():
    frames = sse.Frames()
    cut = (
        frames.feed(b': hi\r\n\r\nevent: x\r\ndata:{"a":\r\ndata: 1}\r\n\r\ndata: [DONE]\n') + frames.close()
    )
    assert [sse.decode(frame) for frame in cut] == [None, {"a": 1}, DONE]


@pytest.mark.parametrize(
    ("message", "text"),
    [
        ({"content": None}, ""),
        ({"content": [{"type": "thinking", "text": "no"}, {"type": "text", "text": "a"}, "b"]}, "ab"),
        ({"content": "", "reasoning_content": "hm", "reasoning": "hm", "tool_calls": None}, ""),
        ({"content": "<think>\nhm\n</think>\n\nyes"}, "yes"),
        ({"content": "hm\n</think>\nyes"}, "yes"),
        ({"content": "<think>cut off"}, ""),
        ({"content": "First. <think>hm\n</think>"}, "First. <think>hm\n</think>"),
        ({"content": None, "refusal": "No."}, "No."),
    ],
)
def test_only_prose_is_text(message, text):
    assert chat_reply(**message) == Reply(replace(chat_reply(**message).message, text=text), Usage())


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({"a": 1}, {"a": 1}),
        ('"{\\"a\\": 1}"', {"a": 1}),
        ("", {}),
        (None, {}),
        ("null", {}),
        ('{"a": "\\ud800"}', {"a": "?"}),
        ('{"a":', '{"a":'),
        ("[1]", "[1]"),
    ],
)
def test_arguments_are_an_object_or_the_raw_text(given, expected):
    (call,) = chat_reply(tool_calls=[{"function": {"name": "t", "arguments": given}}]).message.calls
    assert call.arguments == expected


@every_wire
def test_broken_arguments_are_not_sent_back(wire):
    request = Request("", (Message("assistant", calls=(ToolCall("c", "t", '{"a":'),)),))
    assert wire.decode_request(wire.encode_request(request, "m", None)).messages[0].calls[0].arguments == {}


def test_missing_and_repeated_ids_become_distinct():
    earlier = Request("", (Message("assistant", calls=(ToolCall("old", "t", {}),)),))
    reply = Reply(Message("assistant", calls=tuple(ToolCall(id, "t", {}) for id in ("a", "a", "", "old"))))
    ids = [call.id for call in with_distinct_ids(reply, earlier).message.calls]
    assert ids[0] == "a"
    assert len({*ids, "old", ""}) == 6


def piece(arguments, name=None, **more):
    return {"function": {"name": name, "arguments": arguments}, **more}


@pytest.mark.parametrize(
    "pieces",
    [
        [
            piece("", "a", index=0),
            piece("", "a", index=1),
            piece('{"x":1}', index=0),
            piece('{"x":2}', index=1),
        ],
        [piece('{"x"', "a", id="1"), piece(":1}"), piece('{"x"', "a", id="2"), piece(":2}")],
        [piece('{"x":1}', "a", index=0, id="1"), piece("", "a", index=0, id="2"), piece('{"x":2}', index=0)],
        [piece({"x": 1}, "a", index=0), piece({"x": 2}, "a", index=0)],
        [piece('{"x"', "a", index=0, id="1"), piece(":1}", index=0, id="2"), piece('{"x":2}', "a", index=1)],
        [piece('{"x"', "a", index=0), piece(":1}", "a", index=0), piece('{"x":2}', "a", index=1)],
    ],
    ids=["interleaved", "no index", "shared index", "object arguments", "changing id", "repeated name"],
)
def test_every_style_of_delta_gives_the_same_calls(pieces):
    events = [{"choices": [{"delta": {"tool_calls": [each]}}]} for each in pieces]
    reply = chat.decode_reply(chat.assemble([*events, DONE]))
    assert [(call.name, call.arguments) for call in reply.message.calls] == TWO_CALLS


SIGNED = {"function": {"name": "t"}, "extra_content": {"signature": "sealed"}}


@pytest.mark.parametrize(
    ("wire", "body"),
    [
        (chat, {"choices": [{"message": {"reasoning_content": "sealed", "tool_calls": [piece("", "t")]}}]}),
        (chat, {"choices": [{"message": {"tool_calls": [SIGNED]}}]}),
        (
            responses,
            {
                "output": [
                    {"type": "reasoning", "encrypted_content": "sealed"},
                    {"type": "function_call", "name": "t"},
                ]
            },
        ),
        (
            messages,
            {"content": [{"type": "thinking", "signature": "sealed"}, {"type": "tool_use", "name": "t"}]},
        ),
    ],
)
def test_reasoning_goes_back_with_the_mended_call(wire, body):
    message = with_distinct_ids(wire.decode_reply(body), Request("", ())).message
    sent = wire.encode_request(Request("", (message,)), "m", None)
    assert "sealed" in str(sent)
    assert plain(wire.decode_request(sent).messages[0]) == Message("assistant", "", message.calls)


@pytest.mark.parametrize(
    ("wire", "model", "level", "expected"),
    [
        (chat, "m", "minimal", {"reasoning_effort": "minimal"}),
        (responses, "m", "off", {"reasoning": {"effort": "none"}}),
        (messages, "claude-haiku-4-5", "low", {"thinking": {"type": "enabled", "budget_tokens": 2048}}),
        (
            messages,
            "claude-opus-4-6",
            "high",
            {"thinking": {"type": "adaptive"}, "output_config": {"effort": "high"}},
        ),
        (messages, "m", "off", {"thinking": {"type": "disabled"}}),
    ],
)
def test_a_thinking_level_is_sent_only_when_named(wire, model, level, expected):
    assert expected.items() <= wire.encode_request(Request("", ()), model, level).items()
    assert not expected.keys() & wire.encode_request(Request("", ()), model, None).keys()


def test_claude_codes_request_keeps_reminders_apart_from_the_user():
    result = {
        "type": "tool_result",
        "tool_use_id": "c",
        "is_error": True,
        "content": [{"type": "text", "text": "no"}],
    }
    entries = [
        {"role": "user", "content": [result, {"type": "text", "text": "go"}]},
        {"role": "system", "content": "x"},
    ]
    tools = [{"name": "Bash"}, {"name": "DeferredToolPlaceholder", "defer_loading": True}]
    request = messages.decode_request(
        {"system": [{"type": "text", "text": "s"}], "messages": entries, "tools": tools}
    )
    reminder = Message("user", "<system-reminder>x</system-reminder>")
    expected = (Message("tool", "no", call="c", failed=True), Message("user", "go"), reminder)
    assert request == Request("s", expected, (Tool("Bash", "", {}),))


def test_codexs_namespaces_and_freeform_calls_keep_their_shape():
    namespace = {"type": "namespace", "name": "mcp__t", "tools": [{"type": "function", "name": "Get"}]}
    (tool,) = responses.decode_request({"input": [{"type": "additional_tools", "tools": [namespace]}]}).tools
    reply = Reply(
        Message("assistant", calls=(ToolCall("1", tool.name, {}), ToolCall("2", "apply_patch", "*** x")))
    )
    get, patch = responses.encode_reply(reply, "m")["output"]
    assert (get["namespace"], get["name"]) == ("mcp__t", "Get")
    assert (patch["type"], patch["input"]) == ("custom_tool_call", "*** x")
