"""Every block of the README and the docs is run or loaded, and every link leads somewhere.

A hosted model's name is replaced by that of a local server. Nothing else in a command is changed.
"""

import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import tomllib
from dataclasses import dataclass, fields
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from support.cells import cell, report_of
from support.command import CHECKOUT, run
from support.live import is_judge, rates, seen
from support.projects import GREETING, initialised
from support.provider import FakeProvider, Says, step
from support.recording import KEYS, playing
from support.session_files import Prompt, bash, claude, edit, invoke, save
from turnproof import api
from turnproof.cli import COMMANDS, main
from turnproof.host import rpc
from turnproof.models.script import Script
from turnproof.scenario.loading import load
from turnproof.scenario.sources import with_sources
from turnproof.settings import Settings
from turnproof.settings.loading import load_settings
from turnproof.trace import TaskExecutionResult

pytestmark = pytest.mark.slow

PAGES = {path.stem: path for path in (CHECKOUT / "README.md", *sorted((CHECKOUT / "docs").rglob("*.md")))}
FENCED = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.DOTALL | re.MULTILINE)
HOSTED = re.compile(r"\b(?:anthropic|openai)/")
EXAMPLES = CHECKOUT / "examples"
yaml = YAML(typ="safe")


@dataclass(frozen=True)
class Block:
    page: str
    language: str
    text: str

    def __str__(self):
        return f"{self.page}: {self.text.splitlines()[0]}"

    @property
    def local(self):
        return HOSTED.sub("compatible/", self.text)

    @property
    def commands(self):
        lines = self.local.splitlines()
        return [line[2:] for line in lines if line.startswith("$ ")] if self.language == "console" else lines

    @property
    def output(self):
        return "".join(line for line in self.text.splitlines(keepends=True) if not line.startswith("$ "))


BLOCKS = [Block(name, *found) for name, path in PAGES.items() for found in FENCED.findall(path.read_text())]
COVERED = set()


def one(page, pattern):
    """The only block of this page that matches."""
    (block,) = (block for block in BLOCKS if block.page == page and re.search(pattern, block.text))
    COVERED.add(block)
    return block


def covers(page, **blocks):
    return pytest.mark.parametrize(
        tuple(blocks), [tuple(one(page, pattern) for pattern in blocks.values())], ids=[page]
    )


def covers_each(pages, language):
    blocks = [block for block in BLOCKS if block.page in pages.split() and block.language == language]
    COVERED.update(blocks)
    assert blocks
    return pytest.mark.parametrize("block", blocks, ids=str)


def typed(*commands, cwd, code=0):
    ran = run("bash", "-e", "-c", "\n".join(commands), cwd=cwd)
    assert ran.code == code, ran.output
    return ran.stdout


def attempts(folder):
    return [a for path in folder.rglob("report.json") for a in json.loads(path.read_text())["attempts"]]


def obliging(body):
    if is_judge(body):
        return rates("complete")
    if "request.txt" not in json.dumps(body["messages"]):
        return "Here it is."
    calls = [
        ("read", {"path": "request.txt"}),
        ("write", {"path": "greeting.txt", "content": seen("hello-[0-9a-f]{12}", body)}),
        ("bash", {"command": "cksum greeting.txt"}),
    ]
    return Says(calls=calls[step(body) : step(body) + 1], text="Done." if step(body) == len(calls) else "")


@pytest.fixture(autouse=True)
def user(tmp_path, monkeypatch):
    """An empty folder, with this installation on PATH."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{os.environ['PATH']}")


@pytest.fixture
def model(monkeypatch):
    with FakeProvider(obliging) as provider:
        monkeypatch.setenv("TURNPROOF_BASE_URL", provider.url)
        yield provider


@pytest.fixture
def clone(tmp_path):
    folder = tmp_path / "clone"
    unbuilt = shutil.ignore_patterns(".*", "dist", "__pycache__")
    for name in ("ci", "scenarios", "examples"):
        shutil.copytree(CHECKOUT / name, folder / name, symlinks=True, ignore=unbuilt)
    for name in ("pyproject.toml", "noxfile.py", "README.md", "LICENSE"):
        shutil.copy(CHECKOUT / name, folder)
    return folder


@pytest.mark.packaging
@covers("README", start="nox -s rehearse")
def test_the_readmes_first_command_rehearses_in_a_fresh_clone(clone, start):
    typed(start.commands[0], cwd=clone)
    assert {attempt["status"] for attempt in attempts(clone / ".artifacts")} == {"passed"}


@covers("README", start="nox -s rehearse")
def test_the_readmes_other_command_is_the_one_that_ci_runs(start):
    _, tests = start.commands
    assert tests.partition("#")[0].strip() in (CHECKOUT / ".ci/run").read_text().splitlines()


@covers("README", scenario="validates", shown="false-green")
def test_the_readme_shows_real_output(tmp_path, scenario, shown):
    assert scenario.text == (EXAMPLES / "false-green/says-ok.yaml").read_text()

    def steady(text):
        return re.sub(r"\S*examples/|\d+\.\d s", "", text)

    (tmp_path / "examples").symlink_to(EXAMPLES)
    parts = steady(shown.output).split("…\n")
    printed = steady(typed(*shown.commands, cwd=tmp_path, code=1))
    assert re.match(".*".join(map(re.escape, parts)), printed, re.DOTALL), printed


@pytest.mark.packaging
@covers("your-agent", install="pip install")
@covers("extending", driver="pip install", entry_point="entry-points")
def test_an_installation_takes_the_example_driver(clone, install, driver, entry_point):
    package = tomllib.loads((EXAMPLES / "driver/pyproject.toml").read_text())
    assert tomllib.loads(entry_point.text)["project"]["entry-points"] == package["project"]["entry-points"]
    printed = typed(f"TURNPROOF={clone}", *install.commands, *driver.commands, cwd=clone)
    assert (clone / ".venv/bin/turnproof").exists()
    assert " 0 failed" in printed


@covers("your-agent", start="turnproof init", live="--repeat", record="turnproof record")
def test_a_new_user_gets_from_nothing_to_a_recorded_script(tmp_path, model, start, live, record):
    typed(*start.commands, cwd=tmp_path)
    printed = typed(*live.commands, cwd=tmp_path)
    assert "5 passed of 5" in printed
    evidence = re.search(r"^Evidence: +(.*)", printed, re.MULTILINE)[1]
    typed(record.text.replace("EVIDENCE", evidence), cwd=tmp_path)
    assert "cksum greeting.txt" in (tmp_path / GREETING).read_text()


@pytest.mark.agents
@covers("your-agent", pi="doctor")
def test_a_new_user_puts_in_pi(tmp_path, pi):
    assert "scenarios/greeting [pi, scripted]" in typed(*pi.commands, cwd=initialised(tmp_path))


def test_the_starters_nightly_runs_the_agent_that_the_user_names(tmp_path):
    settings = initialised(tmp_path) / "turnproof.toml"
    settings.write_text(f'agent = "pi"\n{settings.read_text()}')
    assert {planned.agent for planned in api.plan(api.Options(matrix=True)).attempts} == {"pi"}


@covers_each("scenarios checks conversations cases-and-arms fakes mutation-gate", "yaml")
def test_a_scenario_loads(tmp_path, block):
    (path := tmp_path / "example.yaml").write_text(block.text)
    assert with_sources(load(path), Settings()).scenario.checks


@covers_each("models", "yaml")
def test_a_script_loads(block):
    assert Script.model_validate(yaml.load(block.text)["script"]).parts


@covers_each("models", "toml")
def test_a_models_context_can_be_stated(tmp_path, block):
    (initialised(tmp_path) / "turnproof.toml").write_text(block.text)
    assert load_settings().context == tomllib.loads(block.text)["context"]


@covers_each("settings", "toml")
def test_settings_load_and_make_a_plan(tmp_path, block):
    (initialised(tmp_path) / "turnproof.toml").write_text(block.text)
    (planned,) = api.plan(api.Options()).attempts
    assert (planned.agent, planned.model) == ("mine", *load_settings().prices)


@covers("cases-and-arms", arms="arms.old")
def test_the_arms_load(tmp_path, arms):
    (tmp_path / "turnproof.toml").write_text(arms.text)
    assert list(load_settings().arms) == ["old", "new", "bare"]


@covers("ci", matrix="matrix")
def test_the_matrix_makes_a_plan_without_what_it_excludes(tmp_path, matrix):
    (tmp_path / "turnproof.toml").write_text(matrix.text)
    plan = api.plan(api.Options(matrix=True)).attempts
    assert {planned.agent for planned in plan if planned.scenario == "background/native"} == {"builtin"}


@covers("ci", shards="--shard")
def test_shards_merge_into_the_whole_plan(tmp_path, shards):
    typed(*shards.commands, cwd=tmp_path)
    assert len(attempts(tmp_path / "merged")) == len(attempts(tmp_path / "shards")) > 1


@covers("ci", use="uses:")
def test_the_action_has_the_inputs_that_are_shown(tmp_path, use):
    """tests/test_workflows.py runs the action's script."""
    (given,) = (used["with"] for used in yaml.load(use.text))
    assert given.keys() <= yaml.load(CHECKOUT / "action.yml")["inputs"].keys()
    initialised(tmp_path)
    assert api.plan(api.Options(targets=given["suites"].split(), models=[given["model"]])).attempts


@covers("agents", logins="--use-login")
def test_a_login_command_makes_a_plan(logins):
    """A login goes straight to its vendor. tests/agents/test_login.py runs both agents on dummy ones."""
    for line in logins.text.splitlines():
        _, name, *arguments = shlex.split(line)
        given = main.get_command(None, name).make_context(name, arguments).params
        options = api.Options(**{field.name: given[field.name] for field in fields(api.Options)})
        assert options.use_login
        assert {planned.model for planned in api.plan(options).attempts} == set(options.models)


@covers("extending", program="api.run")
def test_the_api_runs_a_plan(capsys, program):
    with pytest.raises(SystemExit, match=r"^0$"):
        exec(program.text, {})
    assert capsys.readouterr().out.count(" passed ") == 2


@covers("extending", check="reads-first")
def test_the_python_check_is_the_one_in_the_example(check):
    """tests/test_examples.py runs it."""
    example = yaml.load(EXAMPLES / "python-check/scenarios/port.yaml")
    assert yaml.load(check.text)["checks"].items() <= example["checks"].items()


@covers("extending", noxfile="sessions.register", command="nox -s")
def test_a_noxfile_gives_each_model_a_session(tmp_path, model, noxfile, command):
    (initialised(tmp_path) / "noxfile.py").write_text(noxfile.local)
    assert "5 passed of 5" in typed(*command.commands, cwd=tmp_path)


@covers("host", serve="turnproof serve", client="Client.connect")
def test_a_client_gets_its_result_from_the_server(tmp_path, monkeypatch, capsys, model, serve, client):
    monkeypatch.setenv("HOME", str(tmp_path))
    (command,) = serve.commands
    with subprocess.Popen(["bash", "-c", f"exec {command}"], stdout=subprocess.PIPE, text=True) as server:
        try:
            assert re.sub(r":\d+", "", server.stdout.readline()) == re.sub(r":\d+", "", serve.output)
            exec(client.text, {})
        finally:
            server.terminate()
    assert capsys.readouterr().out == "True accepted Here it is.\n"
    assert server.returncode == 128 + signal.SIGTERM


@covers("host", frames='"method"')
def test_the_frames_fit_the_rpc_contract(frames):
    call, answer = frames.text.splitlines()
    assert rpc.calls().validate_json(call).id == rpc.answers().validate_json(answer).id


@covers("validation", task="turnproof task", result='"validationOutcome"')
def test_a_task_is_judged_and_its_result_has_the_keys_that_are_shown(tmp_path, model, task, result):
    (command,) = task.commands
    real, shown = json.loads(typed(f"{command} --json", cwd=tmp_path)), json.loads(result.text)
    assert (real.keys(), real["validationOutcome"]) == (shown.keys(), shown["validationOutcome"])
    assert TaskExecutionResult.model_validate(shown).model_dump(by_alias=True, mode="json") == shown


@covers("reports", nights="--baseline")
def test_a_run_is_judged_against_the_one_before(tmp_path, nights):
    printed = typed(*nights.commands, cwd=initialised(tmp_path))
    assert "No regression in the 1 cell with a baseline." in printed


@covers("reports", shown="turnproof compare")
def test_a_comparison_prints_what_is_shown(tmp_path, shown):
    for folder, flaky, good in (("last-night", 10, 10), (".artifacts/today", 3, 9)):
        cells = (
            cell(flaky, 10 - flaky, model="compatible/flaky"),
            cell(good, 10 - good, model="compatible/good"),
        )
        (tmp_path / folder).mkdir(parents=True)
        (tmp_path / folder / "report.json").write_text(report_of(*cells).model_dump_json())
    assert typed(*shown.commands, cwd=tmp_path, code=1) == shown.output


@covers(
    "sessions",
    habits="check habits",
    shown="turnproof show",
    rules="no-pip",
    own="rules.yaml",
    export="export",
)
def test_sessions_are_checked_shown_and_exported(tmp_path, monkeypatch, habits, shown, rules, own, export):
    monkeypatch.setenv("HOME", str(tmp_path))
    save(tmp_path / ".claude/projects/shop/a.jsonl", claude(Prompt("Go."), bash("pip install a"), "Done."))
    (tmp_path / "rules.yaml").write_text(rules.text)
    assert "pip install a" in typed(habits.text, shown.text, export.text, cwd=tmp_path)
    assert "no-pip: Use uv" in typed(own.text, cwd=tmp_path, code=1)
    assert json.loads((tmp_path / "trajectory.json").read_text())["schema_version"] == "ATIF-v1.8"


@covers("sessions", rules="avoids")
def test_a_test_command_of_ones_own_is_recognised(tmp_path, rules):
    (tmp_path / "rules.yaml").write_text(rules.text)
    session = save(tmp_path / "s", claude(Prompt("Go."), edit("a.py"), bash("./ci.sh"), "Done."))
    assert invoke("check", "rules.yaml", session).code == 0


def followed(page):
    COVERED.update(block for block in BLOCKS if block.page == page)
    return page


@pytest.mark.parametrize(
    "page",
    [
        *(pytest.param(followed(page), marks=pytest.mark.packaging) for page in ("bug-fix", "nightly")),
        *(
            pytest.param(followed(page), marks=pytest.mark.agents)
            for page in ("agents-md", "claude-plugin", "pi-extension")
        ),
    ],
)
def test_a_guide_can_be_followed_to_the_letter(tmp_path, monkeypatch, page):
    """The stand-in for a hosted model does no work, so live attempts fail, and none is an error."""
    for name in ("AUTHOR", "COMMITTER"):
        monkeypatch.setenv(f"GIT_{name}_NAME", "user")
        monkeypatch.setenv(f"GIT_{name}_EMAIL", "user@example.invalid")
    for name, value in KEYS.items():
        monkeypatch.setenv(name, value)
    steps = re.findall(
        r"(?:ave this as `(\S+)`:\n\n)?```(?!text)\w+\n(.*?)^```$",
        PAGES[page].read_text(),
        re.DOTALL | re.MULTILINE,
    )
    with playing("anthropic", [{"say": "No."}]) as provider:
        for name, text in steps:
            if name:
                (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
                (tmp_path / name).write_text(text)
            elif HOSTED.search(text):
                printed = typed(f"{text.strip()} --repeat 1 --base-url {provider.url}", cwd=tmp_path, code=1)
                assert "ERROR" not in printed
            else:
                typed(text, cwd=tmp_path)


def test_every_block_but_a_diagram_is_covered():
    assert [str(block) for block in BLOCKS if block.language != "text" and block not in COVERED] == []


def prose(path):
    return FENCED.sub("", path.read_text())


def anchors(path):
    headings = re.findall(r"^#+ (.*)", prose(path), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES)
def test_every_link_and_anchor_leads_somewhere(page):
    broken = []
    for link in re.findall(r"\]\((?!https:)([^)\s]+)\)", prose(PAGES[page])):
        name, _, anchor = link.partition("#")
        target = PAGES[page].parent / name if name else PAGES[page]
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    assert broken == []


def test_the_readme_lists_every_page():
    assert set(re.findall(r"\(docs/(?:guides/)?([\w-]+)\.md\)", prose(PAGES["README"]))) >= PAGES.keys() - {
        "README"
    }


@pytest.mark.parametrize("page", PAGES)
def test_a_command_in_the_prose_exists_with_its_options(page):
    for name, rest in re.findall(r"`turnproof ([a-z]+)([^`]*)`", prose(PAGES[page])):
        assert name in COMMANDS
        options = {flag for parameter in main.get_command(None, name).params for flag in parameter.opts}
        assert set(re.findall(r"--[\w-]+", rest)) <= {"--help", *options}


def test_the_reference_has_every_command_and_every_option_of_run():
    options = {flag for p in main.get_command(None, "run").params for flag in p.opts if flag.startswith("--")}
    assert {*COMMANDS, *options} - set(re.findall(r"`([\w-]+)", prose(PAGES["commands"]))) == set()
