from typing import get_args

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.artifacts import trace
from turnproof import trace as t
from turnproof.reports.timeline import TITLE, rows


def test_a_result_is_named_after_its_call_and_long_output_is_folded():
    _, called, short, long = rows(trace("ok", "line\n" * 100))
    assert (called.event, called.thread, called.title) == (1, "1", 'Called bash: command="env"')
    assert (short.title, short.detail) == ("bash returned: ok", "")
    assert long.title.endswith("…") and long.detail.count("line") == 100


def test_time_counts_from_the_first_event_and_refusals_are_marked():
    timeline = rows([t.GateHeld(at=10, gate="g"), t.GateAnswered(at=11.5, gate="g", status=503)])
    assert [(row.time, row.bad) for row in timeline] == [(0, False), (1.5, True)]


@pytest.mark.parametrize("kind", get_args(get_args(t.Event)[0]), ids=lambda kind: kind.__name__)
@settings(max_examples=3)
@given(data=st.data())
def test_every_kind_of_event_has_a_title_of_one_line(kind, data):
    def any_value(name, field):
        return {"a": 1} if name == "arguments" else data.draw(st.from_type(field.annotation))

    event = kind(**{name: any_value(name, f) for name, f in kind.model_fields.items() if f.is_required()})
    [row] = rows([event])
    assert row.kind == event.event and 0 < len(row.title) <= TITLE and "\n" not in row.title
