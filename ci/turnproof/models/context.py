"""An agent that does not know the size of its context cannot compact in time. The model is not to blame."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

from turnproof.errors import Fault
from turnproof.models.conversation import Reply
from turnproof.models.dialects.fields import Json
from turnproof.models.provider import Provider
from turnproof.stops import CUT_OFF

_OUTPUT_LIMITS = ("max_tokens", "max_completion_tokens", "max_output_tokens")


@contextmanager
def excusing_overflow(provider: Provider) -> Iterator[None]:
    """Only the blame changes. The agent is still given the provider's own error, to recover from."""
    try:
        yield
    except Fault as fault:
        if fault.cause == "limit" and (advice := _advice(provider)):
            fault.cause, fault.args = "provider", (f"{advice} {fault}",)
        raise


def filled_by(reply: Reply, request: Json, provider: Provider) -> Fault | None:
    """Some servers refuse nothing, and end a reply short of its limit once the context is full."""
    limit = next((request[key] for key in _OUTPUT_LIMITS if isinstance(request.get(key), int)), math.inf)
    if reply.stop in CUT_OFF and 0 < reply.usage.output < limit and (advice := _advice(provider)):
        return Fault("provider", f"{advice} The server cut a reply off after {reply.usage.output} tokens.")
    return None


def _advice(provider: Provider) -> str | None:
    if provider.context or provider.name.is_well_known:
        return None
    return (
        "The agent was not told the size of the model's context. "
        f'State it in the settings: `context."{provider.name.bare}" = TOKENS`.'
    )
