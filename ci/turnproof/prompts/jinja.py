"""The one sandboxed Jinja that prompts, scenarios and scripts share."""

from collections.abc import MutableMapping
from typing import Any

from jinja2 import StrictUndefined, Undefined
from jinja2.exceptions import SecurityError
from jinja2.sandbox import ImmutableSandboxedEnvironment


class Jinja(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset({"*", "**"})

    def __init__(self, undefined: type[Undefined] = StrictUndefined) -> None:
        # Jinja's own comment opener, `{#`, would swallow the shell's `${#name}`.
        super().__init__(
            undefined=undefined,
            keep_trailing_newline=True,
            comment_start_string="{##",
            comment_end_string="##}",
        )

    def make_globals(self, d: MutableMapping[str, Any] | None) -> dict[str, Any]:
        """Jinja's own is a ChainMap, and copying that takes most of a short template's time."""
        return {**self.globals, **(d or {})}

    def call_binop(self, context: Any, operator: str, left: Any, right: Any) -> Any:
        raise SecurityError(f"`{operator}` is not allowed, since it can fill the memory")


def is_template(text: str) -> bool:
    return "{{" in text or "{%" in text
