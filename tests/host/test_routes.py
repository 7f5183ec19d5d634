import json
from contextlib import aclosing

import httpx
import jsonschema
import pytest
from websockets.asyncio.client import connect
from websockets.exceptions import InvalidStatus

from support.serving import events_until
from turnproof.errors import Fault, UsageError
from turnproof.host import rpc
from turnproof.host.access import local_only
from turnproof.host.client import Client
from turnproof.host.home import Address, Home
from turnproof.host.protocol import Refused
from turnproof.host.routes import TICKET_LIFE, Routes
from turnproof.loopback import listening
from turnproof.trace import Settled, TaskChanged

pytestmark = pytest.mark.anyio


@pytest.fixture
async def client(stage, host):
    routes = Routes(host, None, stage.clock)
    async with listening(local_only(routes)) as port:
        Home(stage.folder).announce(Address(url=f"http://127.0.0.1:{port}", secret=routes.secret))
        async with Client.connect(stage.folder) as client:
            yield client


@pytest.fixture
async def http(client):
    async with httpx.AsyncClient(
        base_url=client.url, headers=bearer(client.token), trust_env=False, verify=False
    ) as http:
        yield http


def bearer(token):
    return {"authorization": f"Bearer {token}"}


async def ticket(http):
    return (await http.post("/ticket")).json()["ticket"]


def socket(client, credential, **options):
    return connect(f"ws{client.url[4:]}/rpc", additional_headers=bearer(credential), proxy=None, **options)


async def test_each_route_but_health_takes_its_own_credential_and_no_other(stage, client, http):
    secret = Home(stage.folder).address().secret
    assert (await http.get("/health", headers={"authorization": ""})).status_code == 200
    for method, path in map(
        str.split,
        [
            "POST /ticket",
            "GET /schema",
            "GET /projection",
            "POST /threads",
            "GET /threads/1",
            "GET /events",
            "GET /x",
        ],
    ):
        for credential in ("wrong", secret, await ticket(http)):
            assert (await http.request(method, path, headers=bearer(credential))).status_code == 401
    assert (await http.post("/token")).status_code == 401


async def test_a_ticket_opens_one_socket_for_a_short_time(stage, client, http):
    used, stale = await ticket(http), await ticket(http)
    async with socket(client, used):
        pass
    for credential in (used, client.token, "wrong"):
        with pytest.raises(InvalidStatus, match="401"):
            await socket(client, credential)
    stage.clock.advance(TICKET_LIFE)
    with pytest.raises(InvalidStatus, match="401"):
        await socket(client, stale)


async def test_a_foreign_origin_or_host_is_refused_even_with_a_credential(client, http):
    for headers in ({"origin": "http://127.0.0.1:1"}, {"origin": "null"}, {"host": "example.invalid"}):
        assert (await http.get("/projection", headers=headers)).status_code == 403
    with pytest.raises(InvalidStatus, match="403"):
        await socket(client, await ticket(http), origin="https://example.invalid")


async def test_the_client_does_all_that_the_host_does(stage, host, client):
    first = await client.create_task("First", "d")
    await client.create_task("Second", "d", depends_on=[first])
    await client.complete_task(first, await client.claim_task(first, owner="other", lease=60))
    assert await client.launch(stage.spec(), "One.") == "1"
    await client.send("1", "Two.")
    await stage.agents["1"].say()
    assert await stage.agents["1"].told() == "Two."
    await client.cancel("1")
    assert await client.create_worker(stage.spec(), "Go.", wakes=1, contract="Mine.") == "1"
    await stage.agents["2"].say()

    events = await events_until(client, Settled, after=2, thread="2")
    assert events == list(enumerate(stage.events, 1))[2:]
    assert await client.projection() == await host.projection()


async def test_a_refusal_reaches_the_caller_and_the_connection_lives_on(client):
    with pytest.raises(Refused, match="no thread '7'"):
        await client.cancel("7")
    with pytest.raises(Refused, match="--model"):
        await client.launch(None, "Go.")
    with pytest.raises(Refused, match="limit"):
        await client.send("1", "x" * rpc.MAX_BYTES)
    assert await client.create_task("s", "d") == "1"


async def test_frames_match_the_exported_schema_and_a_bad_one_is_refused(client, http):
    validator = jsonschema.Draft202012Validator((await http.get("/schema")).json())
    call = {"id": 4, "method": "createTask", "subject": "s", "description": "d", "dependsOn": []}
    misspelt = {"id": 5, "method": "send", "thread": "1", "txt": "a-secret"}
    assert (validator.is_valid(call), validator.is_valid(misspelt)) == (True, False)
    answers = []
    async with socket(client, await ticket(http)) as connection:
        for frame in [call, misspelt, "{", {"id": 6, "method": "subscribe"}]:
            await connection.send(frame if isinstance(frame, str) else json.dumps(frame))
            answers.append(json.loads(await connection.recv()))
    kinds = [(answer["id"], answer["kind"]) for answer in answers]
    assert kinds == [(4, "returned"), (5, "refusal"), (0, "refusal"), (6, "event")]
    assert all(map(validator.is_valid, answers))
    assert "a-secret" not in answers[1]["message"]


async def test_bad_requests_get_a_status_and_a_reason(http):
    for response, status in [
        (await http.post("/threads", content="{"), 400),
        (await http.post("/threads", json={"prompt": "Go."}), 400),
        (await http.post("/threads", content=b" " * (rpc.MAX_BYTES + 1)), 413),
        (await http.get("/threads/1"), 404),
        (await http.get("/events?after=soon"), 400),
    ]:
        assert (response.status_code, list(response.json())) == (status, ["error"])


async def test_the_event_stream_resumes_from_the_last_event_id(client, http):
    for _ in range(2):
        await client.create_task("s", "d")
    async with (
        http.stream("GET", "/events", headers={"last-event-id": "1"}) as response,
        aclosing(response.aiter_lines()) as lines,
    ):
        id, name, data = [await anext(lines) for _ in range(3)]
    assert (id, name, json.loads(data.removeprefix("data: "))["task"]) == (
        "id: 2",
        "event: task-changed",
        "2",
    )


async def test_a_subscriber_that_stops_reading_stalls_nothing_and_misses_nothing(stage, client):
    await client.launch(stage.spec(), "Go.")
    async with aclosing(client.subscribe()) as slow:
        await anext(slow)
        for _ in range(60):
            await client.send("1", "x" * 500_000)
        await client.create_task("s", "d")
        await events_until(client, TaskChanged, after=len(stage.events) - 1)
        assert [(await anext(slow))[1] for _ in stage.events[1:]] == stage.events[1:]


async def test_connecting_to_no_server_or_a_newer_one_says_so(tmp_path):
    async with listening(local_only(None)) as port:
        pass
    for address, error, complaint in [
        (None, UsageError, "No server is running"),
        (Address(format=2, url="", secret=""), UsageError, "format 2"),
        (Address(url=f"http://127.0.0.1:{port}", secret="s"), Fault, "gave no token"),
    ]:
        if address:
            Home(tmp_path).announce(address)
        with pytest.raises(error, match=complaint):
            async with Client.connect(tmp_path):
                pass
