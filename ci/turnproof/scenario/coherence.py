"""What can be wrong with a scenario whose every key, taken alone, is well formed."""

from collections.abc import Collection, Iterator
from pathlib import Path

from turnproof.checks.selectors import Selector
from turnproof.documents import Location, suggestion
from turnproof.host.tools import TOOLS
from turnproof.models import templates
from turnproof.models.tools import ARGUMENTS, LISTED_ARGUMENTS, canonical_argument, canonical_name
from turnproof.scenario.labels import steps_by_label
from turnproof.scenario.schema import Scenario
from turnproof.toolnames import tool_key

Problems = Iterator[tuple[Location, str]]


# The shell and the agents start through these.
_UNFAKEABLE = ("bash", "sh", "env", "node")


def problems(scenario: Scenario, case_fields: Collection[str] = ()) -> Problems:
    for find in (_of_the_start, _of_the_turns, _of_the_fakes, _of_the_checks, _of_the_conditions):
        yield from find(scenario)
    yield from _of_the_scripts(scenario, case_fields)


def _of_the_start(scenario: Scenario) -> Problems:
    if [scenario.goal, scenario.prompt, scenario.turns or None].count(None) != 2:
        yield (
            (),
            "give either a worker's `goal` or a `prompt`, or else `turns`. "
            "`goal: null` drops an inherited one.",
        )
    if scenario.criteria is not None and scenario.turns:
        yield ("criteria",), "criteria judge the answer to one `prompt`. With `turns`, use a `judged` check."
    if scenario.criteria is not None and scenario.prompt is None:
        yield ("criteria",), "criteria judge the answer to a `prompt`. A worker's goal has no answer."
    if scenario.live == "judge" and not (scenario.has_judge and scenario.script):
        yield (
            ("live",),
            "a live judge needs `criteria` or `judged`, and a `script` for the agent that it judges.",
        )
    if isinstance(scenario.fixture, Path) and not scenario.fixture.is_dir():
        yield ("fixture",), "a fixture is a folder. Put a single file under `files`."
    if isinstance(scenario.fixture, Path) and any(map(scenario.fixture.is_relative_to, scenario.hidden)):
        yield ("fixture",), "the fixture lies within a check's `overlay`, which the agent must never read."
    for index, tool in enumerate(scenario.host_tools or ()):
        if tool not in TOOLS:
            yield ("host_tools", index), f"the host has no such tool. It has {', '.join(TOOLS)}."
    for index, task in enumerate(scenario.tasks):
        if not set(task.depends_on) <= {str(earlier) for earlier in range(1, index + 1)}:
            yield (
                ("tasks", index, "depends_on"),
                'a task can depend only on tasks listed before it. Ids count from "1".',
            )
    for index, intervention in enumerate(scenario.interventions):
        if intervention.do == "kill-host" and not scenario.server:
            yield ("interventions", index), "this needs `server: true`."


def _of_the_turns(scenario: Scenario) -> Problems:
    if scenario.turns and scenario.turns[0].restart:
        yield ("turns", 0), "there is no session to restart yet. Begin with `say` or `wait`."
    count = len(scenario.turns)
    numbered: dict[Location, int | None] = {("checks", name): c.turn for name, c in scenario.checks.items()}
    numbered |= {
        ("script", i): p.turn for i, p in enumerate(scenario.script.parts if scenario.script else ())
    }
    for location, turn in numbered.items():
        if turn and turn > count:
            yield location, f"there is no turn {turn}. The scenario has {count} under `turns`."


def _of_the_fakes(scenario: Scenario) -> Problems:
    for name in scenario.fakes:
        if tool_key(canonical_name(name)) in (*ARGUMENTS, *TOOLS, *_UNFAKEABLE) and "." not in name:
            yield ("fakes", name), "the agent or the host needs the real one of this name."
        if name in scenario.fake_tools and not name.replace("-", "_").isidentifier():
            yield ("fakes", name), "a tool's name has only letters, digits, `_` and `-`."
    for name, answers in scenario.fake_commands.items():
        for index in (index for index, answer in enumerate(answers) if answer.args.startswith(f"{name} ")):
            yield ("fakes", name, index), f"`args` is what follows {name}. Leave the command's own name out."
    if scenario.fake_commands and "bash" not in scenario.agents_tools:
        yield ("fakes",), "only a shell can run a fake command. Add bash to `tools`."


def _of_the_checks(scenario: Scenario) -> Problems:
    if not any(check.severity == "critical" for check in scenario.checks.values()):
        yield ("checks",), "with no critical check, nothing could fail. Add one."
    for name, check in scenario.checks.items():
        location = ("checks", name)
        for selector in check.selectors:
            yield from _of_a_selector(selector, location, scenario)
        for tool, argument in check.arguments_read:
            yield from _of_an_argument(tool, argument, location, scenario)
        if check.subject == "tasks" and not scenario.tasks:
            yield location, f"the host's backlog has no `tasks`. Drop the check with `{name}: null`."


def _of_the_conditions(scenario: Scenario) -> Problems:
    for location, selectors in scenario.conditions.items():
        for selector in selectors:
            if location[0] == "permissions" and selector.tool in scenario.fake_commands:
                yield (
                    location,
                    f"an agent asks about its `bash` call, and never about {selector.tool} itself.",
                )
            yield from _of_a_selector(selector, location, scenario)
            for argument in selector.argument_names:
                yield from _of_an_argument(selector.tool, argument, location, scenario)


def _of_a_selector(selector: Selector, location: Location, scenario: Scenario) -> Problems:
    offered = (*(ARGUMENTS if scenario.tools is None else scenario.tools), *scenario.offered_by_host)
    offered += tuple(scenario.fake_commands)
    if (tool := selector.tool) and tool_key(tool) not in map(tool_key, offered):
        # With no `tools`, only the agent knows which it has. But the trace never has these names.
        renamed = (
            canonical_name(tool)
            if canonical_name(tool) != tool
            else tool.lower() * (tool.lower() in ARGUMENTS)
        )
        if scenario.tools is not None or renamed:
            fix = (
                suggestion(renamed or tool, (*offered, renamed))
                or " Add it to `tools` or `host_tools`, or drop the check."
            )
            yield location, f"the tool {tool} is never offered, so this check would prove nothing.{fix}"
    if selector.event in ("gate-held", "gate-answered") and not scenario.gates:
        yield location, f"with no `gates`, there is never a {selector.event}."
    if selector.event == "projected" and not scenario.server:
        yield location, "the event projected needs `server: true`."
    if selector.tool in (*ARGUMENTS, *scenario.offered_by_host) and selector.tool not in scenario.fakes:
        for name in set(selector.argument_names) - set(LISTED_ARGUMENTS):
            pattern = selector.wanted["arguments"][name]
            if isinstance(pattern, list | dict) and list(pattern) not in (["contains"], ["matches"]):
                yield (
                    location,
                    f"`{name}` is a single value. Give one, `{{contains: …}}` or `{{matches: …}}`.",
                )
    if selector.tool in scenario.fake_commands:
        given = selector.wanted.get("arguments", {})
        if isinstance(given.get("args"), list) or isinstance(given.get("argv"), str):
            yield location, "`args` is one text, and `argv` a list of words."
        if str(given.get("args")).startswith(f"{selector.tool} "):
            yield location, f"`args` is what follows {selector.tool}. Leave the command's own name out."
    if isinstance(gate := selector.wanted.get("gate"), str) and gate not in scenario.gates:
        yield location, f"there is no gate {gate}.{suggestion(gate, scenario.gates)}"


def _of_an_argument(tool: str | None, argument: str, location: Location, scenario: Scenario) -> Problems:
    """With no tool, any of the scenario's may have it. Grading checks those of an extension's tool."""
    known = {name: TOOLS[name].parameters["properties"] for name in scenario.offered_by_host if name in TOOLS}
    known |= ARGUMENTS | dict.fromkeys(scenario.fake_commands, ("args", "argv"))
    known |= {
        name: own for name, fake in scenario.fake_tools.items() if (own := fake.parameters["properties"])
    }
    tools = (
        [tool_key(tool) if tool.istitle() else tool]
        if tool
        else [*scenario.agents_tools, *scenario.offered_by_host, *scenario.fake_commands]
    )
    if all(name in known and argument not in known[name] for name in tools):
        choices = list(dict.fromkeys(choice for name in tools for choice in known[name]))
        canonical = next(filter(None, (canonical_argument(name, argument) for name in tools)), argument)
        fix = suggestion(canonical, choices) or f" It takes {', '.join(choices) or 'none'}."
        yield location, f"{tool or 'a call'} has no argument `{argument}`, so this would never match.{fix}"


def _of_the_scripts(scenario: Scenario, case_fields: Collection[str]) -> Problems:
    labels = steps_by_label(scenario.script) if scenario.script else {}
    read = templates.reads(scenario.script and scenario.script.model_dump())
    given = {"item", *case_fields, *scenario.agents_tools, *scenario.offered_by_host}
    for name in (read & scenario.values.keys()) - given:
        yield (
            ("script",),
            f"like a real model, a script is not given the value {name}. "
            "Have it read what it was told, with `seen('REGEX')`.",
        )
    for key, variants in (("mutants", scenario.mutants), ("variants", scenario.variants)):
        for name, variant in variants.items():
            for label in variant.labels - labels.keys():
                steps = ", ".join(labels) or "none"
                yield (
                    (key, name),
                    f"the script has no step {label}. Name one of its steps ({steps}), "
                    f"or drop this with `{name}: null`.",
                )
    for name, mutant in scenario.mutants.items():
        if mutant.caught_by and mutant.caught_by not in scenario.checks | scenario.waits:
            fix = suggestion(mutant.caught_by, scenario.checks) or f" `{name}: null` drops this mutant."
            yield ("mutants", name, "caught_by"), f"there is no such check.{fix}"
