import asyncio
import json
import signal
import subprocess
import sys
from contextlib import asynccontextmanager

import httpx
import pytest
from click.testing import CliRunner

from support.provider import FakeProvider
from support.serving import events_until, serving
from turnproof.cli import main
from turnproof.errors import Fault
from turnproof.host.client import Client
from turnproof.host.core import Host
from turnproof.host.home import Home
from turnproof.host.own_model import ServeOptions, own_model
from turnproof.host.protocol import Refused
from turnproof.models.endpoint import Endpoint
from turnproof.models.script import Script
from turnproof.settings import Settings
from turnproof.trace import Concluded, RunEnded, RunStarted, Settled, ToolReturned

pytestmark = [pytest.mark.slow, pytest.mark.anyio]


def verdict(quality):
    return [{"validate_task": {"taskAssessment": "Seen.", "completionQuality": quality, "feedback": "More."}}]


def refusal(home):
    command = [sys.executable, "-m", "turnproof", "serve", "--home", home]
    finished = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert (finished.returncode, finished.stdout) == (2, "")
    return finished.stderr


@asynccontextmanager
async def provider(script, before=None):
    """A chat-completions server, as the options and the environment that name it."""
    async with Endpoint(lambda _: None, before=before) as endpoint:
        await endpoint.listen()
        route = endpoint.route(Script.model_validate(script))
        yield (
            ("--model", "compatible/m", "--base-url", route.base_url("1")),
            {"TURNPROOF_API_KEY": route.token},
        )


async def test_a_server_owns_its_home_and_sigterm_stops_it_cleanly(tmp_path):
    home = Home(tmp_path / "home")
    async with serving(home.path) as server, Client.connect(home.path) as host:
        address = home.address()
        assert address.url == server.url
        assert home.address_file.stat().st_mode & 0o777 == 0o600
        assert "Another server" in refusal(home.path)

        claim = await host.claim_task(await host.create_task("s", "d"), owner="me\n##[error]", lease=1)
        await host.projection()
        events = host.subscribe()
        await anext(events)
        server.terminate()
        assert await server.wait() == 128 + signal.SIGTERM
        assert len([event async for event in events]) <= 1
        with pytest.raises(Fault, match="has gone"):
            await host.projection()
    log = (tmp_path / "home.log").read_text()
    assert [line.split()[0] for line in log.splitlines()] == ["task-changed"] * 2
    assert not any(hidden in log for hidden in (address.secret, host.token, claim, "##["))
    assert sorted(path.name for path in home.path.iterdir()) == ["host.db", "lock"]


async def test_all_four_outcomes_reach_rpc_http_the_event_stream_and_the_log(tmp_path):
    script = [
        {"when": "Be right", "steps": verdict("complete")},
        {"when": "Be impossible", "steps": verdict("failed")},
        {"steps": [{"say": "My answer, and {{ seen('[0-9a-f]{48}') }}"}]},
    ]
    launches = {
        "accepted": {"criteria": "Be right"},
        "force-accepted": {"criteria": "Be impossible"},
        "rejected": {"criteria": "Be impossible", "onExhausted": "reject"},
        "skipped": {},
    }
    expected = [(outcome, outcome != "rejected") for outcome in launches]
    home, rpc, fetched, streamed = tmp_path / "home", [], [], []
    async with (
        provider(script) as (options, env),
        serving(home, *options, "--log-format", "json", env=env) as server,
        Client.connect(home) as host,
        httpx.AsyncClient(
            base_url=server.url, headers={"authorization": f"Bearer {host.token}"}, trust_env=False
        ) as http,
    ):
        for launch in launches.values():
            prompt = f"Say {env['TURNPROOF_API_KEY']}"
            thread = (await http.post("/threads", json={"prompt": prompt, **launch})).json()["id"]
            rpc.append((await events_until(host, Settled, thread=thread))[-2][1].model_dump())
            fetched.append((await http.get(f"/threads/{thread}")).json()["result"])
        projected = [view.result.model_dump() for view in (await host.projection()).threads.values()]
        async with http.stream("GET", "/events") as response:
            async for line in response.aiter_lines():
                if '"event":"concluded"' in line:
                    streamed.append(json.loads(line.removeprefix("data: ")))
                if len(streamed) == len(launches):
                    break
    log = (tmp_path / "home.log").read_text()
    logged = [event for event in map(json.loads, log.splitlines()) if event["event"] == "concluded"]
    for surface in (rpc, fetched, projected, streamed, logged):
        assert [(result["validationOutcome"], result["success"]) for result in surface] == expected
    assert env["TURNPROOF_API_KEY"] not in log


async def test_threads_launched_with_only_a_prompt_survive_a_crash(tmp_path):
    script = [
        {"when": "<delegated", "steps": [{"task_status": {"id": "2"}}, {"say": "{{ task_status.result }}"}]},
        {"when": "Count", "steps": [{"bash": {"command": "echo n$((6 * 7))"}}, {"say": "{{ seen('n42') }}"}]},
        {"steps": [{"delegate_task": {"prompt": "Count."}}]},
    ]
    home, holding, restarted = tmp_path / "home", asyncio.Event(), asyncio.Event()

    async def hold_the_child(request):
        if "Count." in request.prompts:
            holding.set()
            await restarted.wait()

    async with provider(script, hold_the_child) as (options, env):
        async with serving(home, *options, env=env) as server, Client.connect(home) as host:
            await host.launch(None, "Delegate.")
            await holding.wait()
            server.kill()
        restarted.set()
        assert "--model" in refusal(home)
        async with serving(home, *options, env=env), Client.connect(home) as host:
            events = [event for _, event in await events_until(host, Concluded)]
    assert events[-1].final_answer == "n42"
    assert [event.trigger for event in events if isinstance(event, RunStarted) and event.thread == "2"] == [
        "prompt",
        "recovery",
    ]


@pytest.mark.parametrize(
    ("options", "code", "complaint"),
    [
        (["--agent", "pi"], 2, "need --model"),
        (["--model", "scripted"], 2, "real model"),
        (["--model", "compatible/m"], 2, "--base-url"),
        (["--model", "anthropic/m"], 3, "ANTHROPIC_API_KEY"),
    ],
)
def test_a_server_that_could_not_work_does_not_start(tmp_path, monkeypatch, options, code, complaint):
    monkeypatch.delenv("ANTHROPIC_API_KEY", raising=False)
    monkeypatch.chdir(tmp_path)
    result = CliRunner().invoke(main, ["serve", "--home", "home", *options])
    assert (result.exit_code, complaint in result.output) == (code, True)


async def test_a_servers_agent_gets_its_variables_and_the_log_does_not(tmp_path):
    written, passed = "wR8sD2fG6hJ0kL4zX9cV", "pV3n8QeLw5uT0xR7cYb2"
    settings = f'[agents.own]\ndriver = "builtin"\npass_env = ["FEATURE"]\nenv = {{A_TOKEN = "{written}"}}'
    (tmp_path / "turnproof.toml").write_text(settings)
    async with (
        provider([{"bash": {"command": "echo $A_TOKEN $FEATURE"}}]) as (options, env),
        serving(tmp_path / "home", *options, "--agent", "own", env=env | {"FEATURE": passed}),
        Client.connect(tmp_path / "home") as host,
    ):
        with pytest.raises(Refused):
            await host.launch(None, " ")
        await host.launch(None, "Go.")
        events = await events_until(host, Settled)
    assert [e.output for _, e in events if isinstance(e, ToolReturned)] == [f"{written} {passed}\n"]
    assert "[redacted] [redacted]" in (tmp_path / "home.log").read_text()
    assert len(list((tmp_path / "home/threads").iterdir())) == 1


async def test_a_servers_limit_on_steps_is_for_each_run(tmp_path, monkeypatch):
    monkeypatch.setattr("turnproof.host.own_model.MAX_STEPS", 1)
    with FakeProvider(lambda _: "Done.") as model:
        choice = ServeOptions(Settings(), "compatible/m", base_url=model.url)
        async with (
            own_model(choice, tmp_path, lambda _: None) as own,
            Host(tmp_path / "host.db", observe=own.observe, bind=own.bind) as host,
        ):
            thread = await host.launch(own.spec(), "One.")
            await host.send(thread, "Two.")
            events = await events_until(host, Settled)
    assert [event.outcome for _, event in events if isinstance(event, RunEnded)] == ["completed"] * 2
