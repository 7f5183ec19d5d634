"""Dummy logins in a fake home."""

import asyncio
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

from support.driving import Rig, fake
from support.provider import FakeProvider, Says, in_turn
from turnproof.agents.driver import Login
from turnproof.agents.process import login
from turnproof.agents.process.config import ConfigFolder
from turnproof.errors import Fault, UsageError
from turnproof.settings import AgentSettings, Readiness
from turnproof.trace import AgentReady, RunEnded, Said

pytestmark = pytest.mark.anyio
PI, MODEL = AgentSettings(driver="pi"), "plan/scripted"
OTHER = {"type": "api_key", "key": "dummy-of-another-provider"}


def tokens(name, hours):
    expires = int((time.time() + hours * 3600) * 1000)
    return {"type": "oauth", "access": f"access-{name}", "refresh": f"refresh-{name}", "expires": expires}


OLD, NEW, NEWEST, EXPIRING = tokens("old", 2), tokens("new", 3), tokens("newest", 4), tokens("expiring", 0.1)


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


def load(path):
    return json.loads(path.read_text())["plan"]


async def lent(tmp_path, name="agent", agent=PI):
    loan = login.LoginCopy(agent, MODEL, ConfigFolder(tmp_path / name))
    await loan.open()
    return loan, tmp_path / name / "auth.json"


async def test_only_the_one_login_is_lent_and_the_copy_is_removed(tmp_path, users):
    before = users.stat()
    loan, copy = await lent(tmp_path)
    assert json.loads(copy.read_text()) == {"plan": OLD}
    await loan.close()
    assert not copy.exists()
    assert (users.stat().st_ino, users.stat().st_mtime_ns) == (before.st_ino, before.st_mtime_ns)


async def test_a_refresh_is_written_back_with_the_other_entries_and_the_mode(tmp_path, users):
    real = users.rename(tmp_path / "dotfile")
    users.symlink_to(real)
    loan, copy = await lent(tmp_path)
    copy.write_text(json.dumps({"plan": NEW | {"enterpriseUrl": "elsewhere"}, "other": {}, "added": NEW}))
    await loan.close()
    assert json.loads(real.read_text()) == {"plan": NEW, "other": OTHER}
    assert (users.is_symlink(), real.stat().st_mode & 0o777) == (True, 0o640)
    found = set(login.secrets(PI, MODEL))
    assert found >= {"access-old", "refresh-old", "access-new", "refresh-new"}
    assert OTHER["key"] not in found


@pytest.mark.parametrize(
    "left",
    [
        "",
        "{}",
        '{"plan": {"access": "a',
        '{"plan": []}',
        *(
            pytest.param(json.dumps({"plan": entry}), id=name)
            for name, entry in {
                "older": tokens("older", 1),
                "no refresh token": NEW | {"refresh": ""},
                "no expiry": NEW | {"expires": "never"},
                "endless": NEW | {"expires": float("inf")},
                "another account": NEW | {"accountId": "another"},
            }.items()
        ),
    ],
)
async def test_a_good_login_is_never_replaced_by_a_worse_one(tmp_path, users, left):
    loan, copy = await lent(tmp_path)
    copy.write_text(left)
    await loan.close()
    assert load(users) == OLD


@pytest.mark.parametrize("meanwhile", [json.dumps({"plan": NEWEST}), "{}", "corrupt"])
async def test_what_the_user_did_meanwhile_stands(tmp_path, users, meanwhile):
    loan, copy = await lent(tmp_path)
    save(copy, NEW)
    users.write_text(meanwhile)
    await loan.close()
    assert users.read_text() == meanwhile


async def test_the_write_waits_for_pis_own_lock_and_survives_a_cancel(tmp_path, users):
    loan, copy = await lent(tmp_path)
    lock = users.with_name("auth.json.lock")
    lock.mkdir()
    save(copy, NEW)
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(loan.close(), 0.2)
    assert load(users) == OLD
    os.utime(lock, (0, 0))
    async with asyncio.timeout(20):
        while copy.exists():
            await asyncio.sleep(0.01)
    assert load(users) == NEW


async def test_one_attempt_at_a_time_refreshes_an_expiring_login(tmp_path, users):
    save(users, EXPIRING)
    first, copy = await lent(tmp_path)
    assert load(copy) == EXPIRING | {"expires": 1}
    with pytest.raises(Fault, match="still refreshing"):
        await lent(tmp_path, "impatient", AgentSettings(driver="pi", ready=Readiness(timeout=0.1)))
    waiting = asyncio.create_task(lent(tmp_path, "second"))
    save(copy, NEW)
    second, its_copy = await waiting
    assert load(its_copy) == load(users) == NEW
    await asyncio.gather(first.close(), second.close())


async def test_a_refresh_that_a_killed_host_left_behind_is_saved_at_the_restart(tmp_path, users):
    (tmp_path / "agent").mkdir()
    save(tmp_path / "agent/auth.json", NEW)
    loan, copy = await lent(tmp_path)
    assert load(users) == load(copy) == NEW
    await loan.close()


async def test_a_refresh_is_saved_when_the_agent_crashes(tmp_path, users):
    code = f"""
    with open(os.environ['PI_CODING_AGENT_DIR'] + '/auth.json', 'w') as file:
        json.dump({{'plan': {NEW}}}, file)
    os._exit(1)
    """
    async with Rig(tmp_path) as rig:
        assert (await rig.run(fake("pi", code), model=Login(model=MODEL))).cause == "agent"
        assert load(users) == NEW


async def test_a_missing_login_says_how_to_get_one(tmp_path, users):
    async with Rig(tmp_path) as rig:
        ended = await rig.run(fake("pi"), model=Login(model="absent/scripted"))
    assert ended.cause == "auth"
    assert "no login for absent" in ended.error
    with pytest.raises(UsageError, match="works with pi and claude"):
        login.secrets(AgentSettings(driver="codex"), MODEL)


def plan(tmp_path, url, refreshed):
    """A pi extension with the provider `plan`, which writes down each refresh token that it uses."""
    extension = tmp_path / "extension/plan.mjs"
    extension.parent.mkdir()
    extension.write_text(f"""
    import {{ appendFileSync }} from "node:fs";
    export default (pi) => pi.registerProvider("plan", {{
      baseUrl: "{url}", api: "openai-completions",
      models: [{{ id: "scripted", name: "scripted", input: ["text"], contextWindow: 99999, maxTokens: 999,
                 cost: {{ input: 0, output: 0, cacheRead: 0, cacheWrite: 0 }} }}],
      oauth: {{ name: "plan", login() {{}}, getApiKey: (login) => login.access,
        async refreshToken(login) {{
          appendFileSync("used", login.refresh);
          return {json.dumps(refreshed)};
        }} }},
    }});""")
    return extension


@pytest.mark.agents
def test_no_token_reaches_the_artifacts_when_the_agent_prints_its_login(tmp_path, users):
    save(users, EXPIRING)
    prints = Says(calls=[("bash", {"command": 'cat used "$PI_CODING_AGENT_DIR/auth.json"'})])
    with FakeProvider(in_turn(prints, "Done.")) as provider:
        settings = f'[agents.mine]\ndriver = "pi"\nextensions = ["{plan(tmp_path, provider.url, NEW)}"]'
        (tmp_path / "project").mkdir()
        (tmp_path / "project/turnproof.toml").write_text(settings)
        arguments = f"-m turnproof run backlog --scenario receipt --agent mine --use-login --model {MODEL}"
        done = subprocess.run(
            [sys.executable, *arguments.split()], cwd=tmp_path / "project", capture_output=True
        )
    assert done.returncode == 1, done.stderr
    files = filter(Path.is_file, (tmp_path / "project/.artifacts").rglob("*"))
    published = b"".join([done.stdout, done.stderr, *map(Path.read_bytes, files)]).decode()
    assert str(NEW["expires"]) in published
    assert not [token for token in ("access-new", "refresh-new", "refresh-expiring") if token in published]
    assert load(users) == NEW


@pytest.mark.agents
async def test_real_pi_refreshes_once_for_parallel_threads(tmp_path, users):
    save(users, EXPIRING)
    async with Rig(tmp_path) as rig:
        route = rig.route(PI, [{"say": "Done."}])
        refreshed = NEW | {"access": route.token}
        extension = plan(tmp_path, route.base_url("1"), refreshed)
        rig.policy = rig.policy.model_copy(update={"network": True})
        for _ in range(3):
            await rig.launch(AgentSettings(driver="pi", extensions=(extension,)), model=Login(model=MODEL))
        await rig.until(RunEnded, 3)
    assert [(run.answer, run.error) for run in rig.seen(RunEnded)] == [("Done.", None)] * 3
    assert (rig.workspace / "used").read_text() == "refresh-expiring"
    assert load(users) == refreshed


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
