"""Asks again after a transport fault."""

import random
from collections.abc import Awaitable, Callable
from typing import TypeVar

import tenacity

from turnproof.errors import Fault
from turnproof.models.faults import Transient

TRIES = 5
FIRST_WAIT = 0.2

Result = TypeVar("Result")


async def retried(
    ask: Callable[[], Awaitable[Result]],
    *,
    seconds: float,
    possible: Callable[[], bool],
    retrying: Callable[[Fault], None],
) -> Result:
    """`retrying` is told of each fault that is followed by another."""
    retries = tenacity.AsyncRetrying(
        retry=tenacity.retry_if_exception(lambda error: isinstance(error, Transient) and possible()),
        wait=_wait,
        stop=tenacity.stop_after_attempt(TRIES) | tenacity.stop_before_delay(seconds),
        before_sleep=lambda state: retrying(_fault(state)),
        reraise=True,
    )
    return await retries(ask)


def _fault(state: tenacity.RetryCallState) -> Transient:
    fault = state.outcome and state.outcome.exception()
    assert isinstance(fault, Transient)
    return fault


def _wait(state: tenacity.RetryCallState) -> float:
    """The random part keeps attempts that failed together from returning together."""
    backoff: float = FIRST_WAIT * 2 ** (state.attempt_number - 1)
    return max(_fault(state).wait, backoff) + random.uniform(0, FIRST_WAIT)
