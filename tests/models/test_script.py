from datetime import date

import jsonschema
import pytest
from pydantic import ValidationError

from turnproof.models.script import Part, Script, ScriptedCall, Step

STEPS = [
    {"TaskList": {}},
    [{"say": "Hm."}, {"TaskGet": {"id": "{{ item }}"}, "each": r"#(\d+)"}],
    {"say": "Bye."},
]
PARTS = [{"when": "finished", "steps": STEPS}, {"steps": []}]
MISSHAPEN = [
    ({"TaskList": {}}, (), "a list of steps"),
    (["TaskList"], (0,), "a step is"),
    ([[]], (0,), "a step is"),
    ([{"say": "a"}, {"bash": {}, "read": {}}], (1,), "a step is"),
    ([{"each": "x"}], (0,), "a step is"),
    ([[{"say": "a"}, {"bash": "ls"}]], (0, 1, "bash"), "are a mapping"),
    ([{"say": 3}], (0, "say"), "takes text"),
    ([{"say": "a", "each": "x"}], (0, "say"), "no `each`"),
    ([{"steps": []}, {"say": "a"}], (1,), "cannot be mixed"),
    ([{"when": "x", "stepz": []}], (0,), "a part has"),
    ([{"when": 3, "steps": []}], (0, "when"), "in quotes"),
]
UNSOUND = [
    ([{"when": "(", "steps": []}], (0, "when"), "not a regular expression"),
    ([{"steps": []}, {"steps": []}], (1, "when"), "never plays"),
    ([{"a": {}, "each": "["}], (0, "each"), "not a regular expression"),
    ([{"steps": [{"a": {"b": ["{{ x("]}}]}], (0, "steps", 0, "a"), "not a Jinja template"),
    ([{"say": "{{ x | nofilter }}"}], (0, "say"), "not a Jinja template"),
    ([{"say": "{{ seen('(') }}"}], (0, "say"), "not a regular expression"),
    ([{"say": "{{ sen('a') }}"}], (0, "say"), "not `sen`"),
    ([{"a": {"day": date(2027, 1, 1)}}], (0, "a"), "in quotes"),
]


def test_the_written_form_is_read_into_steps():
    steps = (
        Step(calls=(ScriptedCall(tool="TaskList"),)),
        Step(
            say="Hm.", calls=(ScriptedCall(tool="TaskGet", arguments={"id": "{{ item }}"}, each=r"#(\d+)"),)
        ),
        Step(say="Bye."),
    )
    assert Script.model_validate(STEPS) == Script(parts=(Part(steps=steps),))
    assert Script.model_validate(PARTS) == Script(parts=(Part(when="finished", steps=steps), Part()))


@pytest.mark.parametrize("written", [STEPS, PARTS, []])
def test_a_script_is_dumped_as_it_was_written_and_fits_the_schema(written):
    assert Script.model_validate(written).model_dump() == written
    jsonschema.validate(written, Script.model_json_schema())


@pytest.mark.parametrize(("written", "location", "message"), MISSHAPEN + UNSOUND)
def test_an_error_points_into_the_written_form(written, location, message):
    with pytest.raises(ValidationError, match=message) as caught:
        Script.model_validate(written)
    assert [error["loc"] for error in caught.value.errors()] == [location]


@pytest.mark.parametrize("written", [written for written, _, _ in MISSHAPEN])
def test_the_schema_refuses_what_the_loader_does(written):
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(written, Script.model_json_schema())
