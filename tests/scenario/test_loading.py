import json

import jsonschema
import pytest

from support.rehearsals import write
from turnproof.errors import UsageError
from turnproof.scenario import catalog
from turnproof.scenario.catalog import select
from turnproof.scenario.editors import scenario_schema
from turnproof.scenario.loading import BUILT_IN, load
from turnproof.scenario.sources import with_sources
from turnproof.scenario.yaml_file import read_yaml
from turnproof.settings import Settings

GOOD = "prompt: Go\nchecks:\n  one: {runs: 1}\n"


def refusal(folder, text):
    (path := folder / "case.yaml").write_text(text)
    with pytest.raises(UsageError) as caught:
        with_sources(load(path), Settings())
    return str(caught.value)


@pytest.mark.parametrize(
    ("line", "key", "fix"),
    [
        ("scirpt: []", "scirpt", "Did you mean `script`?"),
        ("max-steps: 3", "max-steps", "Did you mean `max_steps`?"),
        ("at_least: 1", "at_least", "Check its indentation"),
        ("description: 3.10", "description", "Put the value in quotes"),
        ("tags: holdout", "tags", "square brackets"),
        ("wakes: true", "wakes", "a number"),
        ("timeout: 1e99999", "timeout", "number"),
        ("goal: Also", "", "either"),
        ("extends: case.yaml", "extends", "case.yaml -> case.yaml"),
        ("extends: backlog/reciept", "extends", "Did you mean `backlog/receipt`?"),
        ("extends: missing.yaml", "extends", "no such file"),
        ("fixture: case.yaml", "fixture", "is a folder"),
        ("files: {../x: a}", "files", "leaves the workspace"),
        ("files: {/x: a}", "files", "leaves the workspace"),
        ("host_tools: [TaskLost]", "host_tools.0", "It has TaskList"),
        ("tasks: [{subject: a, depends_on: [1]}]", "tasks.0.depends_on", "listed before"),
        ("setup: '{{ nothing }}'", "setup", "The values are contract"),
        ("setup: '{{ hex.__globals__.secrets }}'", "setup", "unsafe"),
        ("setup: \"{{ 'x' * 9 ** 12 }}\"", "setup", "fill the memory"),
        ("setup: \"{% include 'case.yaml' %}\"", "setup", "bad template"),
        ("values: {a: {command: exit 3}}", "values.a", "exited 3"),
        ("values: {a: {command: 'true'}}", "values.a", "gave no text"),
        ("script: [{A: {}, B: {}}]", "script.0", "a step is one tool"),
        ("script: [say: '{{ word }}']\nvalues: {word: x}", "script", "not given the value word"),
        ("fixture: gone", "fixture", "/gone. A path is relative"),
        ("variants: {v: {replace: {bash: []}}}", "variants.v", "no step bash"),
        ("mutants: {m: {script: [], caught_by: onee}}", "mutants.m.caught_by", "Did you mean `one`?"),
        ("  two:", "checks.two", "has no value"),
        ("  one: {runs: 2}", "checks.one", "already on line 3"),
        ("  two: {nevr: bash}", "checks.two", "exactly one of these keys"),
        ("  two: {never: Bash}", "checks.two", "never offered"),
        ("  two: {never: TaskList}\ntools: [bash]", "checks.two", "never offered"),
        ("  two: {never: {event: sayd}}", "checks.two.never", "no such event"),
        ("  two: {never: {tool: bash, command: x}}", "checks.two.never", "arguments, ok, output"),
        ("  two: {count: bash, at_least: 0}", "checks.two", "above 0"),
        ("  two: {file: ../x, equals: a}", "checks.two.file", "leaves the workspace"),
        ("  two: {file: x, matches: '('}", "checks.two.matches", "not a regular expression"),
        ("  two: {file: x, matches: \"{{ '[' if 1 }}\\\\]{{ '' }}\"}", "checks.two", "regular expression"),
        ("  two: {file: x, equals: 3.10}", "checks.two", "put quotes"),
        ("  two: {validates: x, using: '# no'}", "checks.two.using", "not a shell command"),
        ("  two: {never: {tool: bash, arguments: {cmd: x}}}", "checks.two", "Did you mean `command`?"),
        ("  two: {never: {tool: write, arguments: {file_path: x}}}", "checks.two", "Did you mean `path`?"),
        ("  two: {never: {event: tool-called, arguments: {cmd: x}}}", "checks.two", "no argument `cmd`"),
        ("  two: {every: edit, arguments: {before: x}}", "checks.two", "It takes path, old, new"),
        ("  two: {flows: port, from: read, into: bash}", "checks.two", "no argument `port`"),
        (
            "  two: {never: {tool: TaskUpdate, arguments: {claim_id: x}}}\nhost_tools: [TaskUpdate]",
            "checks.two",
            "Did you mean `claimId`?",
        ),
        ("  two: {never: {tool: bash, arguments: rm}}", "checks.two.never", "can never be this"),
        ("  two: {never: {event: run-ended, outcome: fail}}", "checks.two.never", "completed, failed"),
        ("  two: {never: {event: tool-returned, ok: 'no'}}", "checks.two.never", "can never be this"),
        ("  two: {never: {event: workspace-changed, paths: .env}}", "checks.two.never", "contains"),
        ("  two: {never: {event: gate-held}}", "checks.two", "no `gates`"),
        ("  two: {never: {event: projected}}", "checks.two", "server: true"),
        ("  two: {never: {tool: bash, arguments: {command: {contain: x}}}}", "checks.two", "single value"),
        ("  two: {never: {tool: bash, arguments: {command: [rm, ls]}}}", "checks.two", "single value"),
        ("  two: {unchanged: ['[^a]*']}", "checks.two.unchanged.0", "a glob has no"),
        ("  two: {never: {tool: bash, thread: main}}", "checks.two.never", "whole number"),
        ("  two: {unchanged: ['*.{js,ts}']}", "checks.two.unchanged.0", "each glob by itself"),
        ("  two: {unchanged: ['!src']}", "checks.two.unchanged.0", "a glob has no"),
        ("gates: {g: {answer: a, after: [{event: gate-held, gate: h}]}}", "gates.g", "no gate h"),
        ("  two: {python: checks}", "checks.two.python", "a file and a function"),
    ],
)
def test_a_refusal_names_the_file_the_line_the_key_and_the_fix(tmp_path, line, key, fix):
    message = refusal(tmp_path, GOOD + line)
    assert f"case.yaml:{4 if key else 1}: {key}" in message
    assert fix in message


@pytest.mark.parametrize("checks", ["", "checks:", "checks: {}", "checks: {a: {runs: 1, severity: minor}}"])
def test_a_scenario_that_could_not_fail_is_refused(tmp_path, checks):
    assert ": checks: " in refusal(tmp_path, f"prompt: Go\n{checks}")


@pytest.mark.parametrize(
    "line",
    ["key: X", "wakes: X", "live: X", "setup: 'X", "setup: *X", "setup: !X! a", "setup: a: X", "tags: X"],
)
def test_a_refusal_never_echoes_a_value(tmp_path, line):
    assert "hunter2" not in refusal(tmp_path, GOOD + line.replace("X", "hunter2"))


def test_a_script_may_give_a_name_of_its_own_to_what_it_has_seen(tmp_path):
    script = [{"say": "{% set word = seen('x') %}{{ word }}"}]
    given = {"prompt": "Go", "values": {"word": "x"}, "checks": {"one": {"runs": 1}}}
    assert load(write(tmp_path, **given, script=script)).scenario.script


@pytest.mark.parametrize("target", ["case", "scenarios/caes.yaml"])
def test_a_misnamed_scenario_of_the_project_is_suggested(tmp_path, monkeypatch, target):
    monkeypatch.chdir(tmp_path)
    (folder := tmp_path / "scenarios").mkdir()
    (folder / "case.yaml").write_text(GOOD)
    with pytest.raises(UsageError, match=r"Did you mean `scenarios/case\.yaml`"):
        select(Settings(scenarios=(folder,)), [target])


def test_extending_merges_checks_by_name_and_null_drops_one(tmp_path):
    checks = {"one-run": None, "own": {"runs": 2}}
    file = load(write(tmp_path, extends="backlog/gated-receipt", checks=checks))
    assert {"own", "validated"} <= file.scenario.checks.keys()
    assert "one-run" not in file.scenario.checks
    assert list(file.scenario.gates) == ["service"]
    assert file.document.place(("checks", "validated")).file.name == "_receipt.yaml"


def test_text_from_a_file_or_a_command_is_never_a_template(tmp_path):
    (tmp_path / "prompt.txt").write_text("Keep {{ this }}\n")
    values = {"built": {"command": "echo '{{.Id}}' $(ls *.txt)"}, "both": "{{ built }} ${#x}"}
    path = write(tmp_path, prompt={"file": "prompt.txt"}, values=values, checks={"a": {"runs": 1}})
    file = with_sources(load(path), Settings())
    assert file.draw()["both"] == "{{.Id}} prompt.txt ${#x}"
    assert file.bind(file.draw()).prompt == "Keep {{ this }}"


def test_each_attempt_draws_its_own_values():
    file = load(BUILT_IN / "backlog/receipt.yaml")
    one, other = (file.bind(file.draw()) for _ in range(2))
    assert one.checks["receipt-is-exact"].equals in one.tasks[0].description
    assert one.checks["receipt-is-exact"].equals not in other.tasks[0].description


def test_tags_keep_a_holdout_set_apart(tmp_path):
    for name, tags in (("a", ["holdout"]), ("b", []), ("_base", [])):
        write(tmp_path, name, prompt="Go", checks={"a": {"runs": 1}}, tags=tags)

    def names(**narrowed):
        return [file.path.stem for file in select(Settings(scenarios=[tmp_path]), **narrowed)]

    assert (names(), names(tags=["holdout"]), names(without_tags=["holdout"])) == (["a", "b"], ["a"], ["b"])
    with pytest.raises(UsageError, match="Did you mean `holdout`"):
        names(without_tags=["holdot"])


def test_the_schema_accepts_every_built_in_file_and_refuses_a_misspelt_key():
    validator = jsonschema.Draft202012Validator(scenario_schema())
    files = {path: read_yaml(path).data for path in BUILT_IN.glob("*/*.yaml")}
    assert files
    assert [
        (path.name, e.json_path) for path, data in files.items() for e in validator.iter_errors(data)
    ] == []
    for bad in ({"scirpt": []}, {"checks": {"a": {"nevr": "bash"}}}, {"script": [{"A": {}, "B": {}}]}):
        assert not validator.is_valid(bad)


@pytest.mark.parametrize(
    ("check", "value"),
    [
        ({"answer": ["{{ v }}"]}, ""),
        ({"answer": ["{{ v }}"]}, " "),
        ({"answer": ["a"], "matches": "{{ v }}"}, ""),
        ({"file": "f", "contains": "{{ v }}"}, ""),
        ({"file": "{{ v }}", "equals": "a"}, "../outside"),
        ({"unchanged": ["{{ v }}"]}, "/etc"),
        ({"unchanged": ["{{ v }}"]}, ""),
        ({"command": "{{ v }}"}, ""),
        ({"sent": ["{{ v }}"]}, ""),
        ({"validates": "f", "using": "{{ v }}"}, ""),
        ({"never": "{{ v }}"}, "Bash"),
        ({"count": {"tool": "bash", "output": {"contains": "{{ v }}"}}, "at_least": 1}, ""),
        ({"count": "bash", "at_least": "{{ v }}"}, "0"),
    ],
)
def test_what_a_template_gives_is_refused_as_if_it_had_been_written_out(tmp_path, check, value):
    def refused(check):
        return refusal(tmp_path, json.dumps({"prompt": "Go", "values": {"v": value}, "checks": {"a": check}}))

    written_out = json.loads(json.dumps(check).replace("{{ v }}", value))
    assert refused(check).replace("once its template is filled, ", "") == refused(written_out)


def test_text_from_a_command_is_validated_once_it_has_been_read(tmp_path):
    text = "prompt: Go\nvalues: {v: {command: echo /etc}}\nchecks: {a: {unchanged: ['{{ v }}']}}"
    assert "once its template is filled, this path leaves the workspace" in refusal(tmp_path, text)


@pytest.mark.parametrize(
    ("text", "check"),
    [
        ("a,b", {"answer": ["{{ v.split(',')[1] }}"]}),
        ("failed", {"never": {"event": "run-ended", "outcome": "{{ v }}"}}),
        ("3", {"runs": "{{ v }}"}),
    ],
)
def test_a_template_is_not_judged_before_its_text_has_been_read(tmp_path, text, check):
    path = write(tmp_path, prompt="Go", values={"v": {"command": f"echo {text}"}}, checks={"a": check})
    assert list(with_sources(load(path), Settings()).scenario.checks) == ["a"]


def test_a_linked_folder_of_scenarios_is_found_once(tmp_path):
    for folder in ("own", "shared"):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / f"{folder}.yaml").touch()
    (tmp_path / "own/linked").symlink_to("../shared")
    (tmp_path / "shared/back").symlink_to("../own")
    found = catalog.find(Settings(), [str(tmp_path / "own")])
    assert sorted(path.stem for path in found) == ["own", "shared"]
