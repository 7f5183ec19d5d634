"""What a provider's reason for ending a reply means, in any dialect."""

from turnproof.errors import Fault

CUT_OFF = frozenset(
    {"length", "max_tokens", "max_output_tokens", "model_context_window_exceeded", "incomplete"}
)
REFUSED = frozenset({"refusal", "schema_enforcement_failed"})


def cut_off(stop: str) -> Fault:
    return Fault("limit", f"The run ended on a reply that was cut off: its stop reason is {stop}.")
