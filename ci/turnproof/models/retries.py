"""Asks again after a transport fault, for as long as there is time."""

import random
from collections.abc import Awaitable, Callable

import tenacity

from turnproof.errors import Fault
from turnproof.models.faults import Transient

FIRST_WAIT, LONGEST_WAIT = 0.2, 10


async def retried[Result](
    ask: Callable[[], Awaitable[Result]],
    *,
    seconds: float,
    hopeless: Callable[[Transient, int], bool],
    retrying: Callable[[Fault], None],
) -> Result:
    """`hopeless` is given each fault and the tries so far. `retrying` is told of one that is not the last."""
    retries = tenacity.AsyncRetrying(
        retry=tenacity.retry_if_exception_type(Transient),
        wait=_wait,
        stop=lambda state: (
            hopeless(_fault(state), state.attempt_number) or tenacity.stop_before_delay(seconds)(state)
        ),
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
    backoff = tenacity.wait_exponential(FIRST_WAIT, LONGEST_WAIT)(state)
    return max(_fault(state).wait, backoff) + random.uniform(0, max(FIRST_WAIT, backoff / 4))
