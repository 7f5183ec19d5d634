"""Turns an attempt's trace into a script. Whatever was random is looked up again, as the model had to."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Any

from turnproof.checks.shell_paths import WORKSPACE
from turnproof.checks.transcript import Call, Transcript
from turnproof.host.judge import always_rating
from turnproof.models.script import Part, Script, ScriptedCall, Step
from turnproof.models.tools import canonical_argument
from turnproof.scenario.file import ScenarioFile
from turnproof.scenario.schema import Scenario
from turnproof.toolnames import NAMING_ARGUMENTS, SKILL
from turnproof.trace import (
    ROOT,
    Assessment,
    ModelRequested,
    Notified,
    Prompted,
    RunStarted,
    Said,
    ToolCalled,
    Trace,
    values_of,
)

_SAMPLES = 24
_OUTPUT_FILE = re.compile(r"(?<![\w.-])/[^\s'\"]*/[ab]\w{8,16}\.output\b")  # of a background task
_SPECIAL_TO_JINJA = ("{{", "{%", "{##", "\r")
_OPENINGS = {"feedback": "The validator did not accept your answer", "background": "<output-file>"}
_NOTIFICATION = "<delegated-task-finished"
_RETRIEVAL = ScriptedCall(
    tool="task_status", arguments={"id": "{{ item }}"}, each=rf'{_NOTIFICATION} id=\\?"(\d+)'
)


@dataclass
class _RecordedThread:
    """What a thread's model had been told, and the part of the script that it is in."""

    told: list[str] = field(default_factory=list)
    lookups: dict[str, str] = field(default_factory=dict)
    when: str | None = None
    turn: int | None = None
    notified: list[str] = field(default_factory=list)


def script_of(trace: Trace, file: ScenarioFile) -> Script:
    scenario = file.bind(values_of(trace))
    transcript = Transcript(trace, scenario.results)
    shapes = _shapes(values_of(trace), file)
    threads: dict[str, _RecordedThread] = defaultdict(_RecordedThread)
    parts: dict[tuple[str | None, int | None], dict[int, Step]] = {}
    for moment in transcript.moments:
        thread = threads[moment.thread]
        if isinstance(moment, Call) and moment.is_fake:
            continue
        match event := moment.event:
            case Prompted():
                thread.told.append(event.text)
            case ModelRequested(prompts=[*_, prompt]) if "." in moment.thread and not thread.told:
                thread.told.append(prompt)
                thread.when = _recogniser(prompt, shapes)
                parts[thread.when, None] = {}
            case Notified():
                thread.notified.append(event.child)
            case RunStarted() if event.trigger != "notification":
                own = None if moment.thread == ROOT else _recogniser(thread.told[0], shapes)
                if event.by_agent and any(parts.values()):
                    own = _wake_recogniser(thread.told[-1], shapes)
                thread.when = _OPENINGS.get(event.trigger, own)
                thread.turn = (moment.turn or None) if moment.thread == ROOT else None
                parts[thread.when, thread.turn] = {}
        if isinstance(moment, Call) and _retrieves(moment, thread):
            # Children finish in any order, alone or together, so the last notification's steps serve for all.
            thread.when = _NOTIFICATION
            parts[thread.when, thread.turn] = {moment.step: Step(calls=(_RETRIEVAL,))}
            _learn(moment, thread, scenario)
        elif isinstance(moment, Call) and _follows_a_skill(moment, transcript):
            _learn(moment, thread, scenario)
        elif isinstance(moment, Call) or isinstance(event, Said):
            steps = parts.setdefault((thread.when, thread.turn), {})
            step = steps.get(moment.step, Step())
            if isinstance(moment, Call):
                arguments = _general(_without_repeats(moment), thread, shapes)
                call = ScriptedCall(tool=moment.tool, arguments=arguments)
                steps[moment.step] = Step(say=step.say, calls=(*step.calls, call))
                _learn(moment, thread, scenario)
            elif isinstance(event, Said) and not step.calls:
                steps[moment.step] = Step(say=step.say + _general(event.text, thread, shapes))
    ordered = sorted(parts.items(), key=lambda part: (part[0][1] or 0, part[0][0] is None))
    return Script(
        parts=tuple(
            Part(when=when, turn=turn, steps=tuple(steps.values())) for (when, turn), steps in ordered
        )
    )


def judge_script_of(trace: Trace) -> Script | None:
    """A judge that always gives the last rating of this attempt."""
    last = next((event for event in reversed(trace) if isinstance(event, Assessment)), None)
    return always_rating(last.completion_quality, "As recorded.") if last else None


def _follows_a_skill(call: Call, transcript: Transcript) -> bool:
    """Whether this is the reading of a skill's file, which the `skill` call before it stands for."""
    before = transcript.moments[call.index - 1]
    is_numbered = isinstance(call.event, ToolCalled) and "#" in call.event.call
    return is_numbered and isinstance(before, Call) and before.tool == SKILL


def _without_repeats(call: Call) -> dict[str, Any]:
    """A trace names a skill or a subagent twice: canonically, and as the agent did, with its plugin."""
    if call.tool not in NAMING_ARGUMENTS:
        return call.arguments
    canonical = {key: canonical_argument(call.tool, key) or key for key in call.arguments}
    given = {canonical[key]: value for key, value in call.arguments.items()}
    return given | {canonical[key]: value for key, value in call.arguments.items() if canonical[key] != key}


def _retrieves(call: Call, thread: _RecordedThread) -> bool:
    return call.tool == "task_status" and str(call.arguments.get("id")) in thread.notified


def _shapes(values: Mapping[str, str], file: ScenarioFile) -> dict[str, str]:
    """Each of the attempt's random values, with a regular expression for whatever might be drawn instead."""
    scenario = file.scenario
    drawn = [file.draw({gate: values[f"{gate}_url"] for gate in scenario.gates}) for _ in range(_SAMPLES)]
    shapes = {values[f"{gate}_url"]: rf"http://127[.0-9:]+/{gate}/[0-9a-f]+" for gate in scenario.gates}
    for name in scenario.values.keys() & values.keys():
        if len(samples := {values[name], *(again[name] for again in drawn)}) > 1:
            shapes[values[name]] = _shape(list(samples))
    return shapes


def _shared_start(texts: Sequence[str]) -> str:
    columns = takewhile(lambda column: len(set(column)) == 1, zip(*texts, strict=False))
    return "".join(column[0] for column in columns)


def _shape(samples: Sequence[str]) -> str:
    prefix = _shared_start(samples)
    suffix = _shared_start([sample[len(prefix) :][::-1] for sample in samples])[::-1]
    middles = [sample[len(prefix) : len(sample) - len(suffix)] for sample in samples]
    kind = next(
        k for k in ("[0-9]", "[0-9a-f]", "[A-Za-z0-9]", ".") if re.fullmatch(f"(?s){k}*", "".join(middles))
    )
    lengths = sorted({len(middle) for middle in middles})
    count = str(lengths[0]) if len(lengths) == 1 else f"{lengths[0]},{lengths[-1]}"
    before, after = (
        _literal(prefix) or "(?<![0-9A-Za-z])",
        _literal(suffix) or ("" if prefix else "(?![0-9A-Za-z])"),
    )
    return f"{before}{kind}{{{count}}}{after}"


def _literal(text: str) -> str:
    return re.escape(text).replace(r"\-", "-").replace(r"\ ", " ")


def _recogniser(prompt: str, shapes: dict[str, str]) -> str:
    """Matches a child's prompt, but not the parent's, which may quote it."""
    pattern = _with_any_values(_literal(WORKSPACE.sub(".", prompt).strip()), shapes)
    return rf"(?:\A|</system-reminder>)\s*{pattern}"


def _wake_recogniser(text: str, shapes: dict[str, str]) -> str:
    """By its first line, with any date or time in that left open."""
    first, *rest = re.split(r"\d{4}-\d\d-\d\d\S*|\d\d:\d\d\S*|\d{10,}", text.strip().partition("\n")[0])
    return r"\A\s*" + _with_any_values(r"\S+".join(map(_literal, (first, *rest))), shapes)


def _with_any_values(pattern: str, shapes: dict[str, str]) -> str:
    """Where it has `word-3f9a`, which this attempt drew, it gets `word-[0-9a-f]{4}`."""
    for value, shape in shapes.items():
        pattern = pattern.replace(_literal(value), shape)
    return pattern


def _learn(call: Call, thread: _RecordedThread, scenario: Scenario) -> None:
    output, results = call.output or "", scenario.results
    thread.told.append(output)
    flowing = (name for check in scenario.checks.values() for name in check.result_fields)
    for name in {"claimId", *flowing, *scenario.secrets.fields, *results.fields}:
        for value in results.values(name, output):
            lookup = f"seen({results.fields[name]!r})" if name in results.fields else f"{call.tool}.{name}"
            thread.lookups.setdefault(value, lookup)


def _general(recorded: Any, thread: _RecordedThread, shapes: dict[str, str]) -> Any:
    """An argument, or prose, as a template that holds nothing of this one attempt."""
    match recorded:
        case dict():
            return {key: _general(value, thread, shapes) for key, value in recorded.items()}
        case list():
            return [_general(item, thread, shapes) for item in recorded]
        case str():
            text = WORKSPACE.sub(".", recorded)
            lookups = {sign: repr(sign) for sign in _SPECIAL_TO_JINJA} | thread.lookups
            lookups |= dict(_sightings(text, thread, shapes))
            lookups |= dict.fromkeys(_OUTPUT_FILE.findall(text), "seen('<output-file>(.+?)</output-file>')")
            known = "|".join(map(re.escape, sorted(lookups, key=len, reverse=True)))
            # A brace just before a lookup would run into the lookup's own braces.
            lookups["{"] = repr("{")
            return re.sub(f"{known}|{{(?={known})", lambda found: f"{{{{ {lookups[found[0]]} }}}}", text)
    return recorded


def _sightings(text: str, thread: _RecordedThread, shapes: dict[str, str]) -> Iterator[tuple[str, str]]:
    for value, shape in shapes.items():
        seen = re.findall(shape, "\n".join(thread.told)) if value in text else []
        if value in seen:
            alike = list(dict.fromkeys(seen))
            yield (
                value,
                f"seen({shape!r})" if alike == [value] else f"all_seen({shape!r})[{alike.index(value)}]",
            )
