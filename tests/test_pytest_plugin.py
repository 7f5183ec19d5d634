import pytest

from support.projects import GREETING, edit, initialised, junit_failures, module
from support.provider import FakeProvider

pytestmark = pytest.mark.slow


@pytest.fixture
def project(tmp_path):
    return initialised(tmp_path / "project")


def test_under_xdist_a_broken_rule_is_the_one_failure(project):
    (broken := project / "scenarios/broken.yaml").write_text((project / GREETING).read_text())
    edit(broken, "grep -x {{ seen('hello-[0-9a-f]+') }} greeting.txt", "echo ok")
    (project / "scenarios/_base.yaml").write_text("only: for extending")

    ran = module("pytest", "-n2", "--junitxml=out/junit.xml", cwd=project)
    assert ran.code == 1
    assert "1 failed, 1 passed" in ran.stdout
    assert "broken[builtin-rehearsal]" in ran.stdout
    (failure,) = junit_failures(project / "out")
    assert "validated" in failure
    assert "broken.yaml:" in failure


def test_a_bad_scenario_stops_the_collection_at_its_line_from_any_folder(project):
    edit(project / GREETING, "checks:", "cheks:")
    ran = module("pytest", "project", cwd=project.parent)
    assert ran.code == pytest.ExitCode.INTERRUPTED
    assert "greeting.yaml:12" in ran.stdout
    assert "Traceback" not in ran.output


def test_a_live_model_is_named_and_an_error_is_no_pass(project):
    with FakeProvider(lambda body: "I would rather not.") as provider:
        models = ["--turnproof-model=compatible/m", "--turnproof-model=openai/m"]
        ran = module(
            "pytest", *models, f"--turnproof-base-url={provider.url}", cwd=project, env={"OPENAI_API_KEY": ""}
        )
    assert "2 failed" in ran.stdout
    assert "greeting[builtin-compatible/m]" in ran.stdout
    assert "greeting-is-exact" in ran.stdout
    assert "OPENAI_API_KEY" in ran.stdout


def test_a_project_without_settings_is_left_alone(tmp_path):
    (tmp_path / "turnproof.toml").write_text("# Another project's, above this one.")
    for folder in (".git", "scenarios"):
        (tmp_path / "other" / folder).mkdir(parents=True)
    (tmp_path / "other/scenarios/data.yaml").write_text("for: another tool")
    (tmp_path / "other/test_own.py").write_text("def test_own(): assert 1 + 1 == 2")
    ran = module("pytest", cwd=tmp_path / "other")
    assert (ran.code, "1 passed in" in ran.stdout) == (0, True), ran.output


def test_each_arm_is_a_test_and_an_unknown_one_stops_the_collection(project):
    with (project / "turnproof.toml").open("a") as settings:
        settings.write('\n[arms.plain]\n[arms.blocked]\nfiles = { "greeting.txt/a" = "b" }\n')
    ran = module("pytest", "--turnproof-arm=plain", "--turnproof-arm=blocked", cwd=project)
    assert "1 failed, 1 passed" in ran.stdout
    assert "greeting[builtin-rehearsal-blocked]" in ran.stdout
    ran = module("pytest", "--turnproof-arm=other", cwd=project)
    assert (ran.code, "There is no arm other" in ran.stdout) == (pytest.ExitCode.INTERRUPTED, True)


def test_a_project_without_settings_loads_none_of_turnproof_but_the_plugin(tmp_path):
    (tmp_path / ".git").mkdir()
    (tmp_path / "other.yaml").touch()
    (tmp_path / "test_own.py").write_text(
        "import sys\ndef test_own():\n"
        "    assert [name for name in sys.modules if 'turnproof.' in name] == ['turnproof.pytest_plugin']"
    )
    ran = module("pytest", cwd=tmp_path)
    assert ran.code == 0, ran.output
