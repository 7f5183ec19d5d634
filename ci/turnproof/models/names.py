"""A model's name: `scripted`, or `VENDOR/NAME` with an optional thinking level."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from turnproof.errors import UsageError
from turnproof.models.thinking import LEVELS, levels_of
from turnproof.settings import Vendor

SCRIPTED = "scripted"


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

    @property
    def bare(self) -> str:
        """Without its thinking level."""
        return f"{self.vendor}/{self.name}"

    @classmethod
    def parse(cls, text: str, vendors: Mapping[str, Vendor]) -> Self:
        if text == SCRIPTED:
            return cls(text, SCRIPTED, SCRIPTED)
        vendor, _, name = text.partition("/")
        stem, colon, level = name.rpartition(":")
        thinking = level if colon and level in LEVELS else None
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
        # A vendor that only a login reaches has no server, and its agent knows its levels.
        if thinking and vendors[vendor] != Vendor() and thinking not in (levels := levels_of(name)):
            fix = f"Use one of {', '.join(levels)}." if levels else "It does not think, so name none."
            raise UsageError(f"{name} has no thinking level {thinking}. {fix}")
        return cls(text, vendor, name, thinking)
