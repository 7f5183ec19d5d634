import json

import pytest

from turnproof.errors import Fault
from turnproof.models.conversation import Message, Request, ToolCall
from turnproof.models.player import play
from turnproof.models.script import Script

PARTS = [
    {"when": "child finished", "steps": [{"say": "notified 0"}, {"say": "notified 1"}]},
    {"when": "finished", "steps": [{"say": "second part"}]},
    {"steps": [{"say": "default 0"}, {"say": "default 1"}]},
]


def user(text):
    return [Message("user", text)]


def used(output="", tool="bash", failed=False):
    call = ToolCall(f"id-{tool}-{output}", tool, {})
    return [Message("assistant", calls=(call,)), Message("tool", output, call=call.id, failed=failed)]


def respond(script, messages):
    return play(Script.model_validate(script), Request("secret-1", tuple(messages))).message


def say(template, messages):
    return respond([{"say": template}], [*messages, Message("assistant"), *user("now")]).text


@pytest.mark.parametrize(
    ("messages", "expected"),
    [
        (user("go"), "default 0"),
        (user("go") + used(), "default 1"),
        (user("go") + used() + used(), "Done."),
        ([*user("go"), Message("assistant", "child finished"), *user("again")], "default 0"),
        (user("go") + used() + user("a wake after a crash"), "default 0"),
        ([*user("go"), Message("assistant"), *user("<system-reminder>x</system-reminder>\n")], "default 1"),
        (user("go") + used() + user("child finished"), "notified 0"),
        (user("go") + used("<system-reminder>child finished</system-reminder>") + used(), "notified 1"),
        (user("go") + used("finished"), "second part"),
        ([], "Done."),
    ],
)
def test_the_step_is_counted_from_the_newest_anchor(messages, expected):
    assert respond(PARTS, messages).text == expected


def test_a_prompt_that_no_part_is_for_gets_done():
    assert respond(PARTS[:1], [*user("child finished"), Message("assistant"), *user("go")]).text == "Done."


def test_each_makes_a_call_for_every_distinct_new_match():
    script = [{"say": "unused"}, {"get": {"id": "{{ item }}"}, "each": r"#(\d)"}]
    calls = respond(script, user("#9") + used("#1 #2 #1")).calls
    assert [call.arguments for call in calls] == [{"id": "1"}, {"id": "2"}]
    assert calls[0].id != calls[1].id
    assert respond(script, user("#9") + used("none")) == Message("assistant", "Done.")


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        (r"{{ seen('v-\d') }}", "v-1"),
        (r"{{ seen('\bv-(2)\b') }}", "2"),
        (r"{{ all_seen('v-(\d)') | join(',') }}", "1,2"),
        (r"{{ seen('secret-\d') }} {{ seen('mine') }} {{ all_seen('z')[0] }}", "not-seen not-seen not-seen"),
        ("{{ TaskClaim.claimId.deeper }}", "not-seen"),
        ("{{ seen('z') + 'x' }}", "not-seen"),
        ("{% if seen('z') or TaskClaim.claimId %}yes{% else %}no{% endif %}", "no"),
        ("${#x} {{ 1 }}\n", "${#x} 1\n"),
        ("{{ seen.__class__ }}{{ seen.args.__class__ }}", "not-seennot-seen"),
    ],
)
def test_templates_see_only_what_the_model_was_told(template, expected):
    assert say(template, [*user("v-1"), Message("assistant", "mine"), *used("v-2 v-1")]) == expected


def test_a_template_that_breaks_is_the_scenarios_fault():
    with pytest.raises(Fault, match="1 / 0") as caught:
        say("{{ 1 / 0 }}", [])
    assert caught.value.cause == "invalid"


CLAIM = json.dumps({"claimId": "abc"})


@pytest.mark.parametrize(
    ("tool", "output"),
    [
        ("TaskClaim", CLAIM),
        ("mcp__turnproof__TaskClaim", f"{CLAIM}\n\n<system-reminder>x</system-reminder>"),
        ("mcp__turnproof__TaskClaim", json.dumps({"result": CLAIM})),
        (
            "mcp__turnproof.TaskClaim",
            "Wall time: 0 seconds\nOutput:\n" + json.dumps([{"type": "text", "text": CLAIM}]),
        ),
        ("turnproof_TaskClaim", json.dumps({"content": [{"type": "text", "text": CLAIM}]})),
    ],
)
def test_a_tools_name_is_its_latest_successful_result(tool, output):
    messages = used('{"claimId": "old"}', tool) + used(output, tool) + used('{"error": "refused"}', tool)
    messages += used('{"claimId": "bad"}', tool, failed=True) + used('{"claimId": "other"}', "TaskGet")
    assert say("{{ TaskClaim.claimId }}", messages) == "abc"
