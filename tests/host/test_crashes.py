"""A nested delegation is cut short at every commit, and by SIGKILL of a real server at random moments."""

import asyncio
import random
import secrets
from collections import Counter
from contextlib import aclosing

import pytest

from support.serving import events_until, serving
from support.stage import spec_in
from turnproof.host.client import Client
from turnproof.host.core import Host
from turnproof.models.endpoint import Endpoint
from turnproof.models.script import Script
from turnproof.trace import Concluded, DeliveryChanged, Notified, Prompted, ResultPublished, Settled

pytestmark = [pytest.mark.slow, pytest.mark.anyio]
REPORT = {"say": "Found {{ seen('value-[0-9a-f]+') }}"}
FINISHED = r'<delegated-task-finished id="(\d+)"/>'
SCRIPT = [
    {"when": FINISHED, "steps": [{"task_status": {"id": "{{ item }}"}, "each": FINISHED}, REPORT]},
    {"when": "Read the file", "steps": [{"bash": {"command": "cat value"}}, REPORT]},
    {"when": "Be the child", "steps": [{"delegate_task": {"prompt": "Read the file."}}]},
    {"when": "Be the parent", "steps": [{"delegate_task": {"prompt": "Be the child."}}]},
]
EVENTS = 50  # About as many as one undisturbed delegation has.


def assert_done_once(events, threads, value):
    assert threads["1"].result.final_answer == f"Found {value}"
    assert [view.deliveries for view in threads.values()] == [
        {"2": "acknowledged"},
        {"3": "acknowledged"},
        {},
    ]
    counts = Counter(map(type, events))
    assert [counts[kind] for kind in (Prompted, ResultPublished, Notified, Concluded)] == [3, 2, 2, 1]
    assert sum(isinstance(event, DeliveryChanged) and event.state == "acknowledged" for event in events) == 2
    assert all(run.outcome in ("completed", "interrupted") for view in threads.values() for run in view.runs)


async def survive(folder, chance, most):
    """Returns how many times the server was killed."""
    value, home, after, kills = f"value-{secrets.token_hex(8)}", folder / "home", 0, 0
    async with Endpoint(lambda _: None) as endpoint:
        await endpoint.listen()
        route = endpoint.route(Script.model_validate(SCRIPT))
        spec = spec_in(folder / "attempt", route=route, ports=(route.port,))
        (spec.launch.policy.workspace / "value").write_text(value)
        settled = False
        while kills < most and not settled:
            async with serving(home) as server, Client.connect(home) as host:
                if not kills:
                    await host.launch(spec, "Be the parent.")
                moment = after + chance.randint(1, EVENTS // 2)
                async with asyncio.timeout(60), aclosing(host.subscribe(after)) as events:
                    async for seq, event in events:
                        after = seq
                        if (settled := isinstance(event, Settled)) or after >= moment:
                            break
                if not settled:
                    server.kill()
                    kills += 1
        async with serving(home), Client.connect(home) as host:
            events = [event for _, event in await events_until(host, Settled)]
            threads = (await host.projection()).threads

    assert_done_once(events, threads, value)
    return kills


@pytest.mark.parametrize("kills", [2, pytest.param(100, marks=pytest.mark.soak)])
async def test_sigkill_loses_no_result_and_doubles_nothing(tmp_path_factory, kills):
    chance = random.Random(kills)
    while kills:
        kills -= await survive(tmp_path_factory.mktemp("crash"), chance, kills)


async def test_the_work_finishes_from_the_state_after_any_commit(tmp_path):
    value, live, states = "value-0123456789abcdef", tmp_path / "live", []

    def keep_state(_):
        files = [*live.glob("host.db*"), *spec.launch.logs.iterdir()]
        states.append({path: path.read_bytes() for path in files if not path.name.endswith("-shm")})

    async with Endpoint(lambda _: None, max_steps=1000) as endpoint:
        spec = spec_in(live, route=endpoint.route(Script.model_validate(SCRIPT)))
        (spec.launch.policy.workspace / "value").write_text(value)
        async with Host(
            live / "host.db", connect=endpoint.connect, durable=False, observe=keep_state
        ) as host:
            await host.launch(spec, "Be the parent.")
            await events_until(host, Settled)
        assert len(states) > 30
        for state in states:
            for path in [*live.glob("host.db*"), *spec.launch.logs.iterdir()]:
                path.unlink()
            for path, content in state.items():
                path.write_bytes(content)
            async with Host(live / "host.db", connect=endpoint.connect, durable=False) as host:
                events = [event for _, event in await events_until(host, Settled)]
                assert_done_once(events, (await host.projection()).threads, value)
