import asyncio
from dataclasses import replace

import pytest

from turnproof.errors import Fault
from turnproof.models import client
from turnproof.models.channel import RESULT_LIMIT
from turnproof.models.conversation import Message, Request, Tool
from turnproof.models.endpoint import Endpoint
from turnproof.models.script import Script

pytestmark = pytest.mark.anyio
SCRIPT = Script.model_validate([{"bash": {"command": "ls"}}, {"say": "{{ seen('file') }}"}])
FIRST = Request("rules", (Message("user", "go"),), (Tool("Bash", "", {"properties": {"command": {}}}),))


@pytest.fixture(params=[None, "chat", "responses", "messages"])
def connect(request):
    """Reaches a script in this process, or over HTTP in one of the dialects."""

    async def connect(endpoint, *threads, **options):
        if request.param:
            await endpoint.listen()
        route = endpoint.route(SCRIPT, dialect=request.param, **options)
        return [(client if request.param else endpoint).connect(route, thread) for thread in threads]

    return connect


async def test_the_trace_holds_only_what_each_request_adds(connect):
    events = []
    async with Endpoint(events.append) as endpoint:
        parent, child = await connect(endpoint, "1", "2")
        message = (await parent.complete(FIRST)).message
        result = Message("tool", "file " * 9000, call=message.calls[0].id)
        second = await parent.complete(replace(FIRST, messages=(*FIRST.messages, message, result)))
        await child.complete(FIRST)
    asked, answered, asked_again, _, child_asked, _ = events
    assert (message.calls[0].name, second.message.text) == ("Bash", "file")
    assert (asked.thread, asked.system, asked.tools, asked.prompts) == ("1", "rules", ("bash",), ("go",))
    assert answered.calls == (message.calls[0].id,)
    assert (asked_again.system, asked_again.tools, asked_again.prompts) == (None, None, ())
    assert 0 < len(asked_again.results[0]) <= RESULT_LIMIT
    assert (child_asked.thread, child_asked.system) == ("2", "rules")


async def test_a_request_is_traced_and_then_held(connect):
    events, arrived, release = [], asyncio.Event(), asyncio.Event()

    async def before(event):
        arrived.set()
        await release.wait()

    async with Endpoint(events.append, before=before) as endpoint:
        (model,) = await connect(endpoint, "1")
        asking = asyncio.create_task(model.complete(FIRST))
        await arrived.wait()
        assert [event.event for event in events] == ["model-requested"]
        release.set()
        await asking
    assert events[-1].event == "model-responded"


async def test_a_refusal_reaches_the_agent_as_it_was_traced(connect):
    async def before(event):
        raise Fault("budget", "All spent.")

    events = []
    async with Endpoint(events.append, before=before) as endpoint:
        (model,) = await connect(endpoint, "1", role="judge")
        with pytest.raises(Fault, match=r"^All spent\.$") as caught:
            await model.complete(FIRST)
    failed = events[-1]
    assert (caught.value.cause, failed.cause, failed.final, failed.role) == (
        "budget",
        "budget",
        True,
        "judge",
    )


async def test_steps_are_limited_for_each_agent_thread(connect):
    async with Endpoint(lambda event: None, max_steps=2) as endpoint:
        looping, other = await connect(endpoint, "1", "2")
        judge = endpoint.connect(endpoint.route(SCRIPT, role="judge"), "1")
        for model in (looping, looping, other, judge, judge, judge):
            await model.complete(FIRST)
        with pytest.raises(Fault, match="after 2 steps") as caught:
            await looping.complete(FIRST)
    assert caught.value.cause == "timeout"


async def test_a_route_serves_only_its_own_endpoint():
    async with Endpoint(print) as one, Endpoint(print) as other:
        route = one.route(SCRIPT)
        with pytest.raises(Fault, match="another endpoint"):
            other.connect(route, "1")
        with pytest.raises(Fault, match="no address"):
            client.connect(route, "1")
