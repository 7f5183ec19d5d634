import json

from hypothesis import given
from hypothesis import strategies as st

from support.artifacts import KEY, plan, trace, verdict
from turnproof import trace as t
from turnproof.evidence.artifacts import EVENT, VERDICT, excerpt
from turnproof.redaction.publish import publishable
from turnproof.redaction.redact import REDACTED, Redactor


def call(arguments):
    return t.ToolCalled(call="c", tool="write", native="write", arguments=arguments)


def test_secrets_go_from_every_depth_of_the_arguments():
    event = call({KEY: [{"a": KEY}], "claimId": "never-issued", "n": 1, "cause": KEY, "none": None})
    assert publishable(event, Redactor([KEY]), EVENT).arguments == {
        REDACTED: [{"a": REDACTED}],
        "claimId": REDACTED,
        "n": 1,
        "cause": REDACTED,
        "none": None,
    }


def test_structure_survives_secrets_that_equal_it():
    failed = verdict(plan().attempts[0], "failed", message="contract")
    redactor = Redactor(["failed", "contract", "claimed", "backlog/receipt", "skipped", "critical"])
    assert publishable(failed, redactor, VERDICT) == failed.model_copy(update={"message": REDACTED})


def test_the_model_that_an_agent_asks_for_is_text_like_any_other():
    assert publishable(t.ModelRequested(model=KEY), Redactor([KEY]), EVENT).model == REDACTED


def test_text_is_redacted_before_it_is_cut():
    for padding in range(EVENT.characters // 2 - 50, EVENT.characters // 2):
        text = publishable(t.Said(text="x" * padding + KEY + "x" * 20_000), Redactor([KEY]), EVENT).text
        assert KEY[:2] not in text
        assert len(text) <= EVENT.characters and "characters cut" in text


def test_wide_and_deep_arguments_are_cut_with_a_mark():
    deep = json.loads("[" * 100 + "1" + "]" * 100)
    event = call({"deep": deep, "long": list(range(1000)), "wide": dict.fromkeys(map(str, range(1000)), 1)})
    line = publishable(event, Redactor(), EVENT).model_dump_json()
    assert all(mark in line for mark in ("nested too deeply", "802 more cut", "800 more cut"))


@given(st.integers(1, 300), st.integers(4000, 20_000), st.data())
def test_an_excerpt_fits_keeps_the_offending_event_and_accounts_for_the_rest(length, room, data):
    events = trace(*(f"{n} " * 20 for n in range(length)))
    offending = data.draw(st.integers(0, len(events) - 1))
    kept = excerpt(events, Redactor(), room, [offending])
    lines = [t.parse_event(line) for line in kept.data.splitlines()]
    marks = [int(event.text.split()[1]) for event in lines if isinstance(event, t.Noted)]
    assert len(kept.data) <= room
    assert (lines[0], lines[kept.index(offending)], lines[-1]) == (events[0], events[offending], events[-1])
    assert len(lines) - len(marks) + sum(marks) == len(events)


def test_one_enormous_event_does_not_crowd_out_the_others():
    wide = {str(n): {str(m): "word " * 100 for m in range(20)} for n in range(20)}
    events = [call(wide), *trace("a", "b")]
    assert excerpt(events, Redactor(), 20_000).data.count(b'"tool-returned"') == 2
