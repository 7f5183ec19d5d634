"""A model's name: `scripted`, or `VENDOR/NAME` with an optional thinking level."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from turnproof.errors import UsageError
from turnproof.settings import Vendor

SCRIPTED = "scripted"
THINKING_LEVELS = ("off", "minimal", "low", "medium", "high", "xhigh", "max")


@dataclass(frozen=True, slots=True)
class ModelName:
    """`name` is what the vendor calls the model. The scripted model's vendor is `scripted` too."""

    text: str
    vendor: str
    name: str
    thinking: str | None = None

    @property
    def scripted(self) -> bool:
        return self.text == SCRIPTED

    @classmethod
    def parse(cls, text: str, vendors: Mapping[str, Vendor]) -> Self:
        if text == SCRIPTED:
            return cls(text, SCRIPTED, SCRIPTED)
        vendor, _, name = text.partition("/")
        stem, colon, level = name.rpartition(":")
        thinking = level if colon and level in THINKING_LEVELS else None
        name = stem if thinking else name
        if not name or not text.isprintable() or name != name.strip():
            raise UsageError(
                f"{text!r} is not a model's name. Write VENDOR/NAME, such as compatible/qwen3:8b, "
                f"or `{SCRIPTED}` for a rehearsal."
            )
        if vendor not in vendors:
            raise UsageError(
                f"The model {text!r} names an unknown vendor. Use one of {', '.join(sorted(vendors))}, "
                "or declare it under `vendors` in the settings."
            )
        return cls(text, vendor, name, thinking)
