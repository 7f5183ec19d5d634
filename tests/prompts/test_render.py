import re

import pytest

from turnproof.errors import UsageError
from turnproof.prompts.render import FOLDER, render, text, variables_of


def test_a_value_stays_text():
    assert render("Say {{ word }}.", word="{{ 7 * 7 }} <b>") == "Say {{ 7 * 7 }} <b>."


@pytest.mark.parametrize(
    ("template", "variables", "complaint"),
    [
        ("{{ task }} {{ history }}", {"task": "t"}, "uses `history`"),
        ("{{ task }}", {"task": "t", "history": "h"}, "never uses `history`"),
        ("{## {{ history }} ##}", {"history": "h"}, "never uses `history`"),
        ("\n{{ task", {"task": "t"}, "Line 2"),
        ("{{ task.nothing }}", {"task": "t"}, "cannot be rendered"),
        ("{{ task.__class__.__mro__ }}", {"task": "t"}, "cannot be rendered"),
    ],
)
def test_rendering_is_strict_both_ways(template, variables, complaint):
    with pytest.raises(UsageError, match=complaint):
        render(template, **variables)


def test_the_contract_has_eight_numbered_points_and_no_variables():
    assert re.findall(r"^(\d+)\. ", text("contract"), re.MULTILINE) == list("12345678")
    assert not variables_of(text("contract"))


def test_only_the_notification_holds_its_element():
    holders = [path.stem for path in FOLDER.glob("*.txt") if "<delegated-task-finished" in text(path.stem)]
    assert holders == ["notification"]
