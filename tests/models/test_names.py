import pytest

from turnproof.errors import UsageError
from turnproof.models.names import ModelName
from turnproof.settings import VENDORS


@pytest.mark.parametrize(
    ("text", "vendor", "name", "thinking"),
    [
        ("anthropic/claude-x", "anthropic", "claude-x", None),
        ("openai/gpt-x:minimal", "openai", "gpt-x", "minimal"),
        ("compatible/org/qwen3:8b", "compatible", "org/qwen3:8b", None),
        ("compatible/qwen3:8b:high", "compatible", "qwen3:8b", "high"),
        ("compatible/low", "compatible", "low", None),
        ("compatible/scripted", "compatible", "scripted", None),
    ],
)
def test_only_a_known_last_level_is_a_thinking_level(text, vendor, name, thinking):
    parsed = ModelName.parse(text, VENDORS)
    assert (parsed.vendor, parsed.name, parsed.thinking, parsed.scripted) == (vendor, name, thinking, False)


def test_scripted_is_a_rehearsal():
    assert ModelName.parse("scripted", {}).scripted


@pytest.mark.parametrize("text", ["", "gpt-x", "openai/", "openai/:low", "openai/a\nb", "openai/a "])
def test_a_malformed_name_is_told_the_form(text):
    with pytest.raises(UsageError, match="VENDOR/NAME"):
        ModelName.parse(text, VENDORS)


def test_an_unknown_vendor_is_told_the_known_ones():
    with pytest.raises(UsageError, match="anthropic, compatible, openai"):
        ModelName.parse("opnai/x", VENDORS)
