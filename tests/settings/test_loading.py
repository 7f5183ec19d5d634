import pytest

from turnproof.errors import UsageError
from turnproof.settings.loading import load_settings


@pytest.mark.parametrize(
    ("name", "text"), [("turnproof.toml", ""), ("pyproject.toml", "[project]\n[tool.turnproof]\n")]
)
def test_settings_are_found_from_below_with_paths_relative_to_their_file(tmp_path, name, text):
    text += 'agents.mine = {driver = "pi", command = "./run", extensions = ["sub"]}\n'
    (tmp_path / name).write_text(text, encoding="utf-8-sig", newline="\r\n")
    (tmp_path / "sub").mkdir()
    agent = load_settings(tmp_path / "sub").agents["mine"]
    assert (agent.command, agent.extensions) == (str(tmp_path / "run"), (tmp_path / "sub",))


def test_settings_above_the_git_project_are_not_read(tmp_path):
    (tmp_path / "turnproof.toml").write_text("jobs = 3")
    (tmp_path / "project/.git").mkdir(parents=True)
    assert load_settings(tmp_path / "project").jobs is None


def test_two_settings_files_are_refused(tmp_path):
    (tmp_path / "turnproof.toml").write_text("jobs = 3")
    (tmp_path / "pyproject.toml").write_text("[tool.turnproof]")
    with pytest.raises(UsageError, match="Keep the settings in one"):
        load_settings(tmp_path)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ('\nmodel = "hunter2"', ":2: model: .*`models`"),
        ("jobs = 1\njobs = 2", ":2: not valid TOML"),
        ("agent = hunter2", ":1: not valid TOML"),
        ("jobs = true", ":1: jobs: .*a number"),
        ("timeout = inf", ":1: timeout: .*finite"),
        (
            '[vendors.a]\n[vendors.b]\nkey_variable = "sk-hunter2"',
            ":3: vendors.b.key_variable: .*not the key",
        ),
        ('[[matrix]]\nmodels = ["a"]\n[[matrix]]\nmodels = "hunter2"', ":4: matrix.1.models: a list"),
        ('[agents.a]\ndriver = "pi"\nextensions = ["gone"]', ":3: agents.a.extensions: no such file"),
    ],
)
def test_a_bad_setting_is_refused_with_its_line_and_without_its_value(tmp_path, text, complaint):
    (tmp_path / "turnproof.toml").write_text(text)
    with pytest.raises(UsageError, match=f"turnproof.toml{complaint}") as caught:
        load_settings(tmp_path)
    assert "hunter2" not in str(caught.value)
