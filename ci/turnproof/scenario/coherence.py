"""What can be wrong with a scenario whose every key, taken alone, is well formed."""

from collections.abc import Iterator

from turnproof.checks.effects import Task
from turnproof.host.tools import DELEGATION_TOOLS, TASK_TOOLS
from turnproof.models import templates
from turnproof.scenario.binding import BadTemplate, bind, draw, placeholders
from turnproof.scenario.document import Location, suggestion
from turnproof.scenario.labels import steps_by_label
from turnproof.scenario.schema import Scenario

Problems = Iterator[tuple[Location, str]]


def problems(scenario: Scenario) -> Problems:
    for find in (_of_the_start, _of_the_checks, _of_the_scripts, _of_the_templates):
        yield from find(scenario)


def _of_the_start(scenario: Scenario) -> Problems:
    if (scenario.goal is None) == (scenario.prompt is None):
        yield (
            (),
            "give either a worker's `goal` or a `prompt`. `goal: null` drops an inherited one.",
        )
    if scenario.criteria is not None and scenario.prompt is None:
        yield ("criteria",), "criteria judge the answer to a `prompt`. A worker's goal has no answer."
    if scenario.live == "judge" and (scenario.criteria is None or scenario.script is None):
        yield ("live",), "a live judge needs `criteria`, and a `script` for the agent that it judges."
    if scenario.fixture and not scenario.fixture.is_dir():
        yield ("fixture",), "a fixture is a folder. Put a single file under `files`."
    known = (*TASK_TOOLS, *DELEGATION_TOOLS)
    for index, tool in enumerate(scenario.offered_by_host):
        if tool not in known:
            yield ("host_tools", index), f"the host has no such tool. It has {', '.join(known)}."
    for index, task in enumerate(scenario.tasks):
        if not set(task.depends_on) <= {str(earlier) for earlier in range(1, index + 1)}:
            yield (
                ("tasks", index, "depends_on"),
                'a task can depend only on tasks listed before it. Ids count from "1".',
            )
    for index, intervention in enumerate(scenario.interventions):
        if intervention.do == ("kill-agent" if scenario.server else "kill-host"):
            yield ("interventions", index), f"this needs `server: {str(not scenario.server).lower()}`."


def _of_the_checks(scenario: Scenario) -> Problems:
    if not any(check.severity == "critical" for check in scenario.checks.values()):
        yield ("checks",), "with no critical check, nothing could fail. Add one."
    offered = (*scenario.tools, *scenario.offered_by_host)
    for name, check in scenario.checks.items():
        for tool in (selector.tool for selector in check.selectors):
            if tool is not None and tool not in offered:
                fix = suggestion(tool, offered) or " Add it to `tools` or `host_tools`, or drop the check."
                yield (
                    ("checks", name),
                    f"the tool {tool} is never offered, so this check would prove nothing.{fix}",
                )
        if isinstance(check, Task) and not scenario.tasks:
            yield ("checks", name), f"the host's backlog has no `tasks`. Drop the check with `{name}: null`."


def _of_the_scripts(scenario: Scenario) -> Problems:
    labels = steps_by_label(scenario.script) if scenario.script else {}
    read = templates.reads(scenario.script and scenario.script.model_dump())
    for name in (read & scenario.values.keys()) - {"item", *scenario.tools, *scenario.offered_by_host}:
        yield (
            ("script",),
            f"like a real model, a script is not given the value {name}. "
            "Have it read what it was told, with `seen('REGEX')`.",
        )
    for key, variants in (("mutants", scenario.mutants), ("variants", scenario.variants)):
        for name, variant in variants.items():
            for label in (variant.replace | variant.before | variant.after).keys() - labels.keys():
                steps = ", ".join(labels) or "none"
                yield (
                    (key, name),
                    f"the script has no step {label}. Its steps are {steps}. `{name}: null` drops this.",
                )
    for name, mutant in scenario.mutants.items():
        if mutant.caught_by not in scenario.checks:
            fix = suggestion(mutant.caught_by, scenario.checks) or f" `{name}: null` drops this mutant."
            yield ("mutants", name, "caught_by"), f"there is no such check.{fix}"


def _of_the_templates(scenario: Scenario) -> Problems:
    given = {"contract": "", **placeholders(scenario)}
    try:
        bind(scenario, draw(scenario, given))
    except BadTemplate as bad:
        names = ", ".join([*given, *scenario.values])
        yield (
            bad.location,
            f"bad template: {bad}. The values are {names}. Wrap plain text in {{% raw %}}…{{% endraw %}}.",
        )
