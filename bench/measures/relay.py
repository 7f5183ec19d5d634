"""What the endpoint adds between a real agent and its provider."""

import asyncio
import json
from collections.abc import Iterator
from contextlib import aclosing
from statistics import median
from time import perf_counter

import httpx

from figures import Figure
from jobs import require
from rig import Rig, model_server
from turnproof.models.endpoint import Endpoint
from turnproof.models.names import ModelName
from turnproof.models.provider import Provider
from turnproof.settings import Vendor
from turnproof.trace import Event, ModelResponded

REQUESTS = 200
PROMPTS = {"1 KB": "word " * 200, "200 KB": "word " * 40_000}


def relay(rig: Rig) -> Iterator[Figure]:
    """The time to a streamed response's first byte, through the relay and straight from the model."""
    with model_server() as server:
        for size, prompt in PROMPTS.items():
            runs = [
                asyncio.run(_both_ways(server.url, prompt, rig.size(REQUESTS, 5))) for _ in range(rig.runs)
            ]
            yield Figure(f"direct, {size} request", "ms", [direct for direct, _ in runs])
            yield Figure(f"added, {size} request", "ms", [ours - direct for direct, ours in runs])


async def _both_ways(url: str, prompt: str, count: int) -> tuple[float, float]:
    events: list[Event] = []
    vendor = Vendor(key_variable="KEY")
    name = ModelName.parse("bench/m", {"bench": vendor})
    body = json.dumps({"model": "m", "stream": True, "messages": [{"role": "user", "content": prompt}]})
    async with (
        aclosing(
            Provider(
                name, vendor.model_copy(update={"base_url": url}), environ={"KEY": "dummy-key-for-loopback"}
            )
        ) as provider,
        Endpoint(events.append, max_steps=count) as endpoint,
        httpx.AsyncClient(trust_env=False) as http,
    ):
        await endpoint.listen()
        route = endpoint.route(provider)
        http.headers["authorization"] = f"Bearer {route.token}"
        pairs = [
            [await _first_byte(http, to, body) for to in (url, route.base_url("1"))] for _ in range(count)
        ]
    require(
        sum(isinstance(event, ModelResponded) for event in events) == count, "the relay traced every reply"
    )
    return median(direct for direct, _ in pairs), median(relayed for _, relayed in pairs)


async def _first_byte(http: httpx.AsyncClient, url: str, body: str) -> float:
    """Milliseconds to the first byte of the body, since the headers tell an agent nothing."""
    start = perf_counter()
    async with http.stream("POST", f"{url}/chat/completions", content=body) as response:
        chunks = [(perf_counter(), chunk) async for chunk in response.aiter_raw()]
    require(b"".join(chunk for _, chunk in chunks).endswith(b"[DONE]\n\n"), "the whole stream arrived")
    return (chunks[0][0] - start) * 1000
