"""The reference pages are complete."""

import re
from typing import get_args

from support.command import CHECKOUT
from turnproof import fakes, settings
from turnproof.checks.kinds import KINDS
from turnproof.records import Authored
from turnproof.scenario import conversation, schema
from turnproof.trace import Event


def read(*names):
    return "".join((CHECKOUT / f"docs/{name}.md").read_text("utf-8") for name in names)


SCENARIOS = read("scenarios", "checks", "events", "conversations", "cases-and-arms", "fakes", "mutation-gate")
SETTINGS = read("settings", "cases-and-arms")


def keys_in(module, *more):
    models = [m for m in vars(module).values() if isinstance(m, type) and issubclass(m, Authored)]
    own = [model for model in models if model.__module__ == module.__name__]
    return {field.alias or name for model in (*own, *more) for name, field in model.model_fields.items()}


def quoted_in(page):
    return {word for code in re.findall(r"`([^`\n]+)`", page) for word in re.findall(r"[\w-]+", code)}


def test_every_key_and_event_is_in_the_reference():
    events = get_args(get_args(Event)[0])
    names = {event.model_fields["event"].default for event in events}
    names |= {field for event in events for field in event.model_fields}
    assert (keys_in(schema, *KINDS.values()) | keys_in(conversation) | keys_in(fakes) | names) - quoted_in(
        SCENARIOS
    ) == set()
    assert keys_in(settings) - quoted_in(SETTINGS) == set()
