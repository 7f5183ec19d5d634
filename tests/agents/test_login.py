"""Dummy logins in a fake home."""

import json
import subprocess
import sys
import time
from pathlib import Path

import pytest

from support.driving import Rig, fake
from support.provider import FakeProvider, Says, in_turn
from turnproof.agents.driver import Login
from turnproof.agents.process import login
from turnproof.errors import Fault, UsageError
from turnproof.settings import AgentSettings
from turnproof.trace import AgentReady, Said

pytestmark = pytest.mark.anyio
PI, MODEL = AgentSettings(driver="pi"), "plan/scripted"
OTHER = {"type": "api_key", "key": "dummy-of-another-provider"}


def tokens(name, hours):
    expires = int((time.time() + hours * 3600) * 1000)
    return {"type": "oauth", "access": f"access-{name}", "refresh": f"refresh-{name}", "expires": expires}


OLD, NEW = tokens("old", 2), tokens("new", 3)


@pytest.fixture
def users(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "user"))
    for store in login.LOGIN_FILES.values():
        monkeypatch.delenv(store.variable, raising=False)
    path = tmp_path / "user/.pi/agent/auth.json"
    path.parent.mkdir(parents=True)
    save(path, OLD)
    path.chmod(0o640)
    return path


def save(path, entry):
    path.write_text(json.dumps({"plan": entry, "other": OTHER}))


@pytest.mark.parametrize(
    "edit", [f"json.dump({{'plan': {NEW}}}, open(path, 'w'))", "open(path, 'w')", "os.remove(path)"]
)
async def test_one_login_is_lent_without_its_refresh_token_and_nothing_is_written_back(tmp_path, users, edit):
    before = users.read_bytes(), users.stat().st_ctime_ns
    code = f"path = os.environ['PI_CODING_AGENT_DIR'] + '/auth.json'; text(open(path).read()); {edit}"
    async with Rig(tmp_path) as rig:
        ended = await rig.run(fake("pi", f"{code}; end(prompt)"), model=Login(model=MODEL))
    assert json.loads(ended.answer) == {"plan": OLD | {"refresh": ""}}
    assert (users.read_bytes(), users.stat().st_ctime_ns) == before
    assert not list(rig.policy.home.rglob("auth.json"))
    assert login.secrets(PI, MODEL) == ["access-old"]


def test_a_login_that_would_expire_during_the_attempt_is_refused(users):
    save(users, tokens("expiring", 0.1))
    assert login.lendable(PI, MODEL, seconds=30)
    with pytest.raises(Fault, match="log in again") as raised:
        login.lendable(PI, MODEL, seconds=300)
    assert raised.value.cause == "auth"


async def test_a_missing_login_says_how_to_get_one(tmp_path, users):
    async with Rig(tmp_path) as rig:
        ended = await rig.run(fake("pi"), model=Login(model="absent/scripted"))
    assert ended.cause == "auth"
    assert "no login for absent" in ended.error
    with pytest.raises(UsageError, match="works with pi and claude"):
        login.secrets(AgentSettings(driver="codex"), MODEL)


def plan(tmp_path, url):
    """A pi extension with the provider `plan`."""
    extension = tmp_path / "extension/plan.mjs"
    extension.parent.mkdir()
    extension.write_text(f"""
    export default (pi) => pi.registerProvider("plan", {{
      baseUrl: "{url}", api: "openai-completions",
      models: [{{ id: "scripted", name: "scripted", input: ["text"], contextWindow: 99999, maxTokens: 999,
                 cost: {{ input: 0, output: 0, cacheRead: 0, cacheWrite: 0 }} }}],
      oauth: {{ name: "plan", login() {{}}, getApiKey: (login) => login.access,
        async refreshToken() {{ throw new Error("no refresh token") }} }},
    }});""")
    return extension


@pytest.mark.agents
def test_no_token_reaches_the_artifacts_when_the_agent_prints_its_login(tmp_path, users):
    prints = Says(calls=[("bash", {"command": 'cat "$PI_CODING_AGENT_DIR/auth.json"'})])
    with FakeProvider(in_turn(prints, "Done.")) as provider:
        settings = f'[agents.mine]\ndriver = "pi"\nextensions = ["{plan(tmp_path, provider.url)}"]'
        (tmp_path / "project").mkdir()
        (tmp_path / "project/turnproof.toml").write_text(settings)
        arguments = f"-m turnproof run backlog --scenario receipt --agent mine --use-login --model {MODEL}"
        done = subprocess.run(
            [sys.executable, *arguments.split()], cwd=tmp_path / "project", capture_output=True
        )
    assert done.returncode == 1, done.stderr
    files = filter(Path.is_file, (tmp_path / "project/.artifacts").rglob("*"))
    published = b"".join([done.stdout, done.stderr, *map(Path.read_bytes, files)]).decode()
    assert str(OLD["expires"]) in published and "access-old" not in published
    assert provider.requests[0].headers["authorization"] == "Bearer access-old"
    assert "refresh-old" not in json.dumps([request.body for request in provider.requests])


@pytest.mark.agents
@pytest.mark.parametrize("model", ["openai-codex/gpt-5.6-sol:minimal", "github-copilot/claude-haiku-4.5"])
async def test_real_pi_is_ready_on_a_subscriptions_model(tmp_path, users, model):
    users.write_text(json.dumps({model.partition("/")[0]: OLD}))
    async with Rig(tmp_path) as rig:
        await rig.start("pi", model=Login(model=model))
    assert rig.seen(AgentReady)


@pytest.mark.agents
async def test_real_claude_code_uses_the_lent_login(tmp_path, users):
    async with Rig(tmp_path) as rig:
        route = rig.route(AgentSettings(driver="claude"), [{"say": "Done."}])
        entry = {
            "accessToken": route.token,
            "refreshToken": "r",
            "expiresAt": OLD["expires"],
            "scopes": ["user:inference"],
        }
        (tmp_path / "user/.claude").mkdir()
        (tmp_path / "user/.claude/.credentials.json").write_text(json.dumps({"claudeAiOauth": entry}))
        rig.policy = rig.policy.model_copy(update={"network": True})
        agent = AgentSettings(driver="claude", env={"ANTHROPIC_BASE_URL": f"{route.url}/1"})
        ended = await rig.run(agent, model=Login(model="anthropic/scripted"))
    assert (ended.error, [said.text for said in rig.seen(Said)]) == (None, ["Done."])
