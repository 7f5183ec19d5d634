import pytest

from turnproof.agents.builtin.agent import Builtin
from turnproof.agents.driver import Login
from turnproof.agents.registry import DRIVERS, driver_for, locate, require_able
from turnproof.errors import Fault, UsageError
from turnproof.models.conversation import Route
from turnproof.settings import AgentSettings


@pytest.fixture
def plugins(tmp_path, monkeypatch):
    package = tmp_path / "plugin-1.dist-info"
    package.mkdir()
    (package / "METADATA").write_text("Name: plugin\nVersion: 1\n")
    (package / "entry_points.txt").write_text(
        "[turnproof.drivers]\nmine = turnproof.agents.builtin.agent:Builtin\nbroken = no_such_module:Driver\n"
    )
    monkeypatch.syspath_prepend(tmp_path)


@pytest.mark.parametrize("name", DRIVERS)
def test_every_listed_driver_loads(name):
    assert driver_for(name).__name__.lower() == name


def test_a_package_can_add_a_driver(plugins):
    assert driver_for("mine") is Builtin
    with pytest.raises(UsageError, match="no_such_module"):
        driver_for("broken")
    with pytest.raises(UsageError, match=r"'other'.*builtin.*mine"):
        driver_for("other")


def test_a_program_is_found_or_its_absence_explained(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert locate(AgentSettings(driver="builtin")) is None
    with pytest.raises(Fault, match="npm install -g @earendil-works/pi") as raised:
        locate(AgentSettings(driver="pi"))
    assert raised.value.cause == "agent"
    (tmp_path / "pi").touch(0o755)
    assert locate(AgentSettings(driver="pi")) == tmp_path / "pi"
    with pytest.raises(Fault, match="not an executable file"):
        locate(AgentSettings(driver="pi", command=str(tmp_path / "other")))


@pytest.mark.parametrize(
    ("driver", "model", "told"),
    [
        ("builtin", Login(model="m"), "no login"),
        ("claude", Route(url="", token="", dialect="chat", model="m"), "speaks chat"),
    ],
)
def test_a_model_that_the_agent_cannot_reach_is_unsupported(driver, model, told):
    with pytest.raises(Fault, match=told) as raised:
        require_able(AgentSettings(driver=driver), model)
    assert raised.value.cause == "unsupported"
