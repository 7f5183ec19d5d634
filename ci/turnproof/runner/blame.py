"""Who is to blame when a run ends badly, or the time runs out."""

import time
from collections import defaultdict
from itertools import groupby

from turnproof import trace as events
from turnproof.errors import Cause, Fault
from turnproof.stops import CUT_OFF, REFUSED, cut_off

LONGEST_SILENCE = 120
ENOUGH_STEPS = 20  # With this many, an agent has had its chance, however slow its provider is.
A_LOOP = 3  # the same call this many times in a row


def for_ending(ended: events.RunEnded, trace: events.Trace) -> Fault | None:
    """Why a run is no good, if it is not. What the endpoint saw outranks the agent's own account.

    `trace` holds the events up to its end. A subagent that did not get past a fault spoils the run too.
    """
    threads: dict[str, list[events.Event]] = {}
    for event in reversed(trace):
        if events.host_thread(event.thread) == ended.thread:
            threads.setdefault(event.thread, []).append(event)
            if isinstance(event, events.RunStarted):
                break
    completed = ended.outcome == "completed"
    faults = (_left_standing(own, completed or thread != ended.thread) for thread, own in threads.items())
    if (fault := next(filter(None, faults), None)) or completed:
        return fault
    return Fault(ended.cause or "agent", ended.error or "The run failed.")


def _left_standing(latest_first: events.Trace, completed: bool) -> Fault | None:
    """The fault of a model's that one thread did not get past."""
    failure = None
    for event in latest_first:
        match event:
            case events.ModelFailed(role="agent"):
                failure = failure or Fault(event.cause, event.message)
            case events.ModelResponded(role="agent", stop=stop):
                if stop in CUT_OFF:
                    return failure or cut_off(stop)
                if stop in REFUSED and not completed:
                    return failure or Fault("provider", f"The last reply has the stop reason {stop}.")
                if completed and not event.calls:
                    return None  # What fails after the answer, such as a compaction, is no part of the run.
                if failure or completed or event.calls:
                    return failure
    return failure


def for_timeout(trace: events.Trace, seconds: float) -> Fault:
    """Why the time ran out. Only an agent that was still working has failed.

    Silence is the fault of its provider, or of its program. Slow replies are the provider's.
    """
    open_calls: dict[str, str] = {}
    asking: dict[str, events.ModelRequested | events.ModelFailed] = {}
    background: dict[str, tuple[str, ...]] = {}
    lost = 0.0
    for event in trace:
        match event:
            case events.ToolCalled():
                open_calls[event.call] = event.tool
            case events.ToolReturned():
                open_calls.pop(event.call, None)
            case events.ModelRequested() | events.ModelFailed() | events.ModelResponded():
                earlier = asking.pop(event.thread, None)
                if earlier and events.ModelFailed in (type(earlier), type(event)):
                    lost += event.at - earlier.at
                if not isinstance(event, events.ModelResponded):
                    asking[event.thread] = event
            case events.BackgroundChanged():
                background[event.thread] = event.running
    after = f"after {seconds:g} s"
    silent = time.monotonic() - trace[-1].at > min(seconds / 2, LONGEST_SILENCE)
    slow = None if silent else _slow_provider(trace, seconds)
    if tool := next(iter(open_calls.values()), "background command" if any(background.values()) else None):
        return slow or Fault("timeout", f"The agent's {tool} was still running {after}.")
    for request in asking.values():
        if request.role == "judge":
            return Fault("judge", f"The judge had not answered {after}.")
        if isinstance(request, events.ModelFailed):
            cause: Cause = "limit" if request.cause == "limit" else "provider"
            return Fault(cause, f"The provider was still failing {after}: {request.message}")
        if silent:
            return Fault("provider", f"The provider had not answered {after}.")
    if lost > seconds / 2:
        return Fault("provider", f"The provider's failures took {lost:.1f} s of the {seconds:g} s.")
    if silent or not any(isinstance(event, events.ToolCalled | events.Said) for event in trace):
        return Fault(
            "agent", f"The agent was silent, and timed out {after}. The last event was {trace[-1].event}."
        )
    return slow or Fault("timeout", f"The agent was still working {after}.")


def _slow_provider(trace: events.Trace, seconds: float) -> Fault | None:
    """If the agent spent most of its time waiting for a few replies, nobody knows how it would have done."""
    asked: dict[str, float] = {}
    waited: defaultdict[str, float] = defaultdict(float)
    calls: list[tuple[str, object]] = []
    steps = 0
    for event in trace:
        match event:
            case events.ModelRequested(role="agent", model=str()):
                asked[event.thread] = event.at
            case events.ModelResponded(role="agent") if event.thread in asked:
                waited[event.thread] += event.at - asked.pop(event.thread)
                steps += 1
            case events.ModelFailed() | events.RunEnded():
                asked.pop(event.thread, None)
            case events.ToolCalled(fake=False):
                calls.append((event.tool, event.arguments))
    for thread, at in asked.items():
        waited[thread] += time.monotonic() - at
    longest = max(waited.values(), default=0)
    loops = any(len(list(same)) >= A_LOOP for _, same in groupby(calls))
    if longest <= seconds / 2 or steps >= ENOUGH_STEPS or loops:
        return None
    took = f"The provider took {longest:.1f} s of the {seconds:g} s, for {steps} replies"
    return Fault("provider", f"{took}. Give a slow provider a longer --timeout.")
