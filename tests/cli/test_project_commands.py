"""init, list, doctor, schema and contracts, and every command's help."""

import json
import re
import shlex
import tomllib

import jsonschema
import pytest
from click.testing import CliRunner
from ruamel.yaml import YAML

from support.command import CHECKOUT
from support.projects import GREETING, edit, initialised, junit_failures
from turnproof.cli import COMMANDS, main
from turnproof.cli.scaffold import REQUIREMENTS

pytestmark = pytest.mark.slow


def turnproof(*arguments):
    return CliRunner().invoke(main, arguments, catch_exceptions=False)


def contents(folder):
    return {path: path.read_text() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("ANTHROPIC_API_KEY", raising=False)


@pytest.fixture
def project(tmp_path):
    return initialised(tmp_path)


@pytest.mark.parametrize("name", COMMANDS)
def test_the_help_has_an_example_whose_options_exist(name):
    text = turnproof(name, "--help").output
    examples = re.findall(rf"turnproof {name}\b([^&\n]*)", re.split(r"Examples?:", text)[1])
    assert examples
    options = {word for example in examples for word in shlex.split(example) if word.startswith("--")}
    assert options <= {option for param in main.get_command(None, name).params for option in param.opts}


def test_what_init_writes_passes_and_installs_nothing_by_bare_name(tmp_path):
    for command in ("init", "run --model scripted", "contracts", "gate", "plan"):
        ran = turnproof(*command.split())
        assert ran.exit_code == 0, ran.output
    assert re.match(r"turnproof @ \S+://", (tmp_path / REQUIREMENTS).read_text())


def test_init_overwrites_nothing(project):
    for path in contents(project):
        path.write_text("mine")
    (project / "noxfile.py").unlink()
    (project / "noxfile.py").symlink_to("elsewhere.py")
    before = contents(project)
    ran = turnproof("init")
    assert (ran.exit_code, contents(project)) == (0, before)
    assert "wrote" not in ran.output
    assert "sessions.register()" in ran.output


def test_init_adds_no_second_home_for_the_settings(tmp_path):
    (tmp_path / "pyproject.toml").write_text("[tool.turnproof]\n")
    turnproof("init")
    assert turnproof("list").exit_code == 0


def test_init_names_a_file_that_is_in_its_way(tmp_path):
    (tmp_path / "scenarios").touch()
    ran = turnproof("init")
    assert ran.exit_code == 2
    assert f"Cannot write {GREETING}" in ran.stderr


def test_list_shows_the_projects_scenarios_and_the_built_in_ones(project):
    lines = {line.split()[0]: line for line in turnproof("list").output.splitlines()}
    assert "copies a greeting" in lines["scenarios/greeting"]
    assert "[needs background]" in lines["background/native"]
    assert not [name for name in lines if "/_" in name]
    assert turnproof("list", "backlog", "--scenario", "receipt").output.count("\n") == 1
    assert turnproof("list", "backlgo").exit_code == 2


def test_doctor_is_content_with_a_sound_project_and_prints_no_key(project, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "dummy-key-for-the-doctor")
    ran = turnproof("doctor")
    assert ran.exit_code == 0, ran.output
    assert re.search(r"builtin \S+ starts and runs a command", ran.output)
    assert "dummy-key" not in ran.output


def test_doctor_gives_every_problem_with_its_fix(project):
    edit(project / GREETING, "checks:", "cheks:")
    agents = "".join(
        f'[agents.{name}]\ndriver = "pi"\ncommand = "{name}"\n' for name in ("no-such-pi", "false")
    )
    edit(project / "turnproof.toml", "[[matrix]]", f"{agents}\n[[matrix]]")
    ran = turnproof("doctor")
    scenario, key, absent, dies = ran.output.split("PROBLEM")[1:]
    assert ran.exit_code == 1
    assert "greeting.yaml:12" in scenario
    assert "ANTHROPIC_API_KEY" in key
    assert "no-such-pi is not on PATH. Install it" in absent
    assert "Evidence" in dies


def validator(kind):
    schema = json.loads(turnproof("schema", kind).output)
    jsonschema.Draft202012Validator.check_schema(schema)
    return jsonschema.Draft202012Validator(schema)


def test_the_scenario_schema_takes_every_scenario_and_no_misspelling(project):
    scenarios = validator("scenario")
    for path in [
        project / GREETING,
        *CHECKOUT.glob("scenarios/*/*.yaml"),
        *CHECKOUT.glob("examples/**/*.yaml"),
    ]:
        assert not [error.message for error in scenarios.iter_errors(YAML(typ="safe").load(path))], path
    assert not scenarios.is_valid({"prompt": "Go.", "cheks": {}})


def test_the_other_schemas_take_real_documents(project):
    settings = validator("settings")
    for path in [project / "turnproof.toml", *CHECKOUT.glob("examples/*/turnproof.toml")]:
        settings.validate(tomllib.loads(path.read_text()))
    assert not settings.is_valid({"agnet": "pi"})
    validator("report").validate(json.loads(turnproof("run", "--model", "scripted", "--json").stdout))
    assert json.loads(turnproof("schema", "rpc").output)


def test_a_changed_markdown_prompt_is_red_until_it_is_recorded(project):
    (project / "prompts").mkdir()
    (prompt := project / "prompts/worker.md").write_text("Claim the task.\n")
    edit(project / "turnproof.toml", "scenarios = ", 'prompts = "prompts"\nscenarios = ')
    assert "worker.md" in turnproof("contracts", "--record").output
    prompt.write_text("Rest.\n")

    assert turnproof("contracts", "--out", "red").exit_code == 1
    (failure,) = junit_failures(project / "red")
    assert "-Claim the task.\n+Rest." in failure
    turnproof("contracts", "--record")
    assert turnproof("contracts").exit_code == 0


def test_contracts_with_nothing_to_test_is_no_pass(project):
    edit(project / GREETING, "  instructions-sent:", "  # ")
    ran = turnproof("contracts")
    assert ran.exit_code == 2
    assert "no prompt contract" in ran.stderr
