"""Derives scripts that must fail from a scenario's own, and edited traces that must fail too."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from turnproof.models.script import Script, ScriptedCall, Step
from turnproof.scenario.labels import labelled, rewritten
from turnproof.scenario.schema import Scenario
from turnproof.trace import ROOT, Event, Trace

CORRUPTED = "corrupted"
Edit = tuple[str, dict[str, Sequence[Step]]]
"""A mutant's name, and what it puts in place of some steps, by label."""


def derived(scenario: Scenario, script: Script) -> Iterator[tuple[str, Script]]:
    """Each distinct mutant, under the name by which `harmless` can excuse it."""
    reads_prose = scenario.criteria or any(
        check.subject in ("answer", "outcome") for check in scenario.checks.values()
    )
    parts = [
        [(label, step) for label, step in part if step.calls or reads_prose] for part in labelled(script)
    ]
    changes = [change for part in parts for change in _of_part(part)]
    if opening := next((part[0] for part in parts if part), None):
        changes += _of_opening(*opening, scenario)
    known = [script]
    for name, replacements in changes:
        if (mutant := rewritten(script, replacements)) not in known:
            known.append(mutant)
            yield name, mutant


def _of_part(steps: list[tuple[str, Step]]) -> Iterator[Edit]:
    for label, step in steps:
        yield f"drop {label}", {label: []}
        yield from _corruptions(label, step)
    for position, (label, _) in enumerate(steps):
        yield f"stop before {label}", {later: [] for later, _ in steps[position:]}
    for (label, step), (next_label, following) in pairwise(steps):
        yield f"swap {label} and {next_label}", {label: [following], next_label: [step]}
        both = Step(say=step.say + following.say, calls=step.calls + following.calls)
        yield f"batch {label} and {next_label}", {label: [both], next_label: []}


def _corruptions(label: str, step: Step) -> Iterator[Edit]:
    if not step.calls:
        yield f"corrupt {label}", {label: [Step(say=CORRUPTED)]}
        return
    call, *others = step.calls
    for key in (key for key, value in call.arguments.items() if not isinstance(value, bool)):
        emptied = (call.tool, key) == ("bash", "command")
        changed = call.model_copy(
            update={"arguments": call.arguments | {key: "true" if emptied else CORRUPTED}}
        )
        name = f"empty {label}" if emptied else f"corrupt {label}.{key}"
        yield name, {label: [Step(say=step.say, calls=(changed, *others))]}


def _of_opening(label: str, step: Step, scenario: Scenario) -> Iterator[Edit]:
    if step.calls:
        yield "prose first", {label: [Step(say="Let me see where things stand.", calls=step.calls)]}
    for check in scenario.checks.values():
        for selector in check.forbidden:
            # A call with particular arguments or output cannot be derived. It needs a named mutant.
            if selector.tool and not selector.wanted and selector.thread in (None, ROOT):
                forbidden = Step(calls=(ScriptedCall(tool=selector.tool),))
                yield f"call {selector.tool}", {label: [step, forbidden] if step.calls else [forbidden, step]}


def edited(trace: Trace, kind: str) -> Iterator[tuple[str, list[Event]]]:
    """The trace of a host that loses the events of one kind, doubles them or sends them first."""
    own = [event for event in trace if event.event == kind]
    others = [event for event in trace if event.event != kind]
    yield f"without {kind}", others
    yield f"each {kind} twice", [same for event in trace for same in [event] * (1 + (event.event == kind))]
    yield f"every {kind} first", own + others
