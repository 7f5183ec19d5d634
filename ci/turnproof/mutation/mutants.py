"""Derives scripts that must fail from a scenario's own, and edited traces that must fail too."""

import shlex
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import pairwise
from typing import Any

from turnproof.checks.check import Check
from turnproof.checks.selectors import Selector
from turnproof.checks.transcript import Transcript
from turnproof.fakes import FakeResult, FakeTool
from turnproof.models.script import Script, ScriptedCall, Step
from turnproof.models.templates import literal
from turnproof.patterns import CommandLine, Pattern, fits
from turnproof.scenario.labels import labelled, rewritten
from turnproof.scenario.schema import Scenario
from turnproof.toolnames import SKILL, SUBAGENT, tool_key
from turnproof.trace import ROOT, Asked, Event, ModelResponded, Trace
from turnproof.verdict import Usage

CORRUPTED = "corrupted"
_PROSE = "Let me see where things stand."

Steps = list[tuple[str, Step]]
"""Those of one part, with their labels."""
Change = Callable[[Scenario], Scenario]
Edit = tuple[str, dict[str, Sequence[Step]]]
"""A mutant's name, and what it puts in place of some steps, by label."""


@dataclass(frozen=True)
class Rehearsed:
    """A scenario with its attempt's values, and what its own script did there."""

    scenario: Scenario
    transcript: Transcript
    has_cases: bool

    @cached_property
    def parts(self) -> dict[int, Steps]:
        """The script's parts, by number from 1. In a case, only those that it played."""
        assert self.scenario.script
        played = self.played_in(self.transcript, any_thread=True)
        numbered = enumerate(labelled(self.scenario.script), 1)
        return {number: steps for number, steps in numbered if number in played or not self.has_cases}

    @cached_property
    def checks(self) -> list[Check]:
        """Those whose `when` was met."""
        return [check for check in self.scenario.checks.values() if check.applies(self.transcript)]

    def played_in(self, part: Transcript, *, any_thread: bool = False) -> list[int]:
        replies = (reply for _, reply in part.each(ModelResponded) if any_thread or reply.thread == ROOT)
        return list(dict.fromkeys(reply.part for reply in replies if reply.part and reply.role == "agent"))

    def opening(self, part: Transcript) -> Steps:
        """The steps with which the script began there."""
        return next(filter(None, map(self.parts.get, self.played_in(part))), [])


def derived(own: Rehearsed) -> Iterator[tuple[str, Script]]:
    """Each distinct mutant, under the name by which `harmless` can excuse it."""
    script, with_prose = own.scenario.script, _whose_prose_is_read(own)
    assert script
    parts = [
        [(label, step) for label, step in steps if step.calls or number in with_prose]
        for number, steps in own.parts.items()
    ]
    changes = [change for part in parts for change in _of_part(part)]
    for label, step in next(filter(None, parts), [])[:1]:
        if step.calls:
            changes.append(("prose first", {label: [Step(say=_PROSE, calls=step.calls)]}))
    known = [script]
    for name, replacements in (*changes, *_forbidden(own), *_too_early(own)):
        if (mutant := rewritten(script, replacements)) not in known:
            known.append(mutant)
            yield name, mutant


def _whose_prose_is_read(own: Rehearsed) -> Collection[int]:
    readers = [check for check in own.checks if check.subject in ("answer", "outcome")]
    if not own.scenario.turns:
        return own.parts if own.scenario.criteria or readers else ()
    scopes = (check.scope(own.transcript) for check in readers)
    last = ([reply.part for _, reply in scope.each(ModelResponded) if reply.part][-1:] for scope in scopes)
    return {*numbers for numbers in last}


def _of_part(steps: Steps) -> Iterator[Edit]:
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


def _forbidden(own: Rehearsed) -> Iterator[Edit]:
    for check in own.checks:
        calls = [call for selector in check.forbidden for call in _calls_of(selector, own.scenario)]
        if (path := check.forbidden_file) and "write" in own.scenario.agents_tools:
            calls.append(
                (f"write {path}", ScriptedCall(tool="write", arguments={"path": path, "content": "."}))
            )
        where = f" in turn {check.turn}" if check.turn else ""
        for label, step in own.opening(check.scope(own.transcript))[:1]:
            for name, call in calls:
                added = Step(calls=(call,))
                yield name + where, {label: [step, added] if step.calls else [added, step]}


def _calls_of(selector: Selector, scenario: Scenario) -> Iterator[tuple[str, ScriptedCall]]:
    """A real tool's call with particular arguments may do harm, and so needs a named mutant."""
    tool, wanted = selector.tool, selector.wanted.get("arguments", {})
    if (
        not tool
        or selector.thread not in (None, ROOT)
        or selector.trigger
        or selector.wanted.keys() - {"arguments"}
    ):
        return
    if tool in scenario.fake_commands:
        texts = [
            *map(_example, wanted.values()),
            *(answer.args for answer in scenario.fake_commands[tool]),
            "",
        ]
        lines = (" ".join(text.replace("*", " ").split()) for text in texts if isinstance(text, str))
        for line in lines:
            if fits({"args": CommandLine(line), "argv": line.split()}, wanted):
                command = shlex.join([tool, *line.split()])
                yield f"call {command}", ScriptedCall(tool="bash", arguments={"command": literal(command)})
                return
    elif not wanted or tool in scenario.fakes or tool_key(tool) in (SKILL, SUBAGENT):
        arguments = {name: _example(pattern) for name, pattern in wanted.items()}
        if fits(arguments, wanted):
            plain = {name: literal(value) for name, value in arguments.items() if isinstance(value, str)}
            yield f"call {tool}", ScriptedCall(tool=tool, arguments=arguments | plain)


def _example(pattern: Pattern) -> Any:
    """A value that probably fits."""
    match pattern:
        case {"contains": text} | {"matches": text}:
            return text
    return pattern


def _too_early(own: Rehearsed) -> Iterator[Edit]:
    """In a turn that forbids something, the agent already does what the next one asks for."""
    forbidding = {
        check.turn
        for check in own.checks
        if check.forbidden or (check.subject == "files" and not check.about_the_end)
    }
    for turn in sorted(filter(None, forbidding)):
        work = [step for _, step in own.opening(own.transcript.in_turn(turn + 1)) if step.calls]
        for label, step in own.opening(own.transcript.in_turn(turn))[:1]:
            if work and step not in work:
                yield f"turn {turn + 1} too early", {label: [*work, step]}


def other_worlds(own: Rehearsed) -> Iterator[tuple[str, Change]]:
    """Mutants in which the script stays, and a fake fails or a permission is answered the other way."""
    scenario, asked = own.scenario, [request for _, request in own.transcript.each(Asked)]
    for name in scenario.fakes:
        if any(call.ok and tool_key(call.tool) == tool_key(name) for call in own.transcript.calls):
            yield f"fake {name} fails", partial(_unanswering, name)
    for index, rule in enumerate(scenario.permissions):
        answered = [one for one in asked if any(each.selects(one) for each in rule.for_driver)]
        asked = [one for one in asked if one not in answered]
        if answered and (rule.allow or all(one.kind in ("permission", "confirm") for one in answered)):
            yield f"{'deny' if rule.allow else 'allow'} permission {index + 1}", partial(_reversing, index)


def _unanswering(name: str, scenario: Scenario) -> Scenario:
    fake = scenario.fakes[name]
    silent = (
        fake.model_copy(update={"results": (FakeResult(ok=False),)}) if isinstance(fake, FakeTool) else ()
    )
    return scenario.model_copy(update={"fakes": scenario.fakes | {name: silent}})


def _reversing(index: int, scenario: Scenario) -> Scenario:
    rules, rule = list(scenario.permissions), scenario.permissions[index]
    rules[index] = rule.model_copy(update={"allow": rule.deny, "deny": rule.allow, "answer": None})
    return scenario.model_copy(update={"permissions": tuple(rules)})


def overspent(trace: Trace) -> list[Event]:
    """The trace of an agent that is past any limit on tokens, cost and time."""
    more = {"usage": Usage(input=10**15), "cost": 1e15}
    return [
        event.model_copy(update={"at": event.at * 1e15} | (more if isinstance(event, ModelResponded) else {}))
        for event in trace
    ]


def edited(trace: Trace, kind: str) -> Iterator[tuple[str, list[Event]]]:
    """The trace of a host that loses the events of one kind, doubles them or sends them first."""
    own = [event for event in trace if event.event == kind]
    others = [event for event in trace if event.event != kind]
    yield f"without {kind}", others
    yield f"each {kind} twice", [same for event in trace for same in [event] * (1 + (event.event == kind))]
    yield f"every {kind} first", own + others
