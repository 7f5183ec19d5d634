"""The receipt job on httpx, SQLite and bash alone: no sandbox, probe, evidence, redaction or report."""

import asyncio
import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import httpx

from receipt import ORDER, PROMPT, TASK_TOOLS, Backlog, arguments, schema, shell

TOOLS = [
    {"type": "function", "function": {"name": name, "parameters": schema(names)}}
    for name, names in (TASK_TOOLS | {"write": ["path", "content"], "bash": ["command"]}).items()
]


async def use(tool: str, given: dict[str, str], backlog: Backlog, workspace: Path) -> str:
    if tool == "write":
        return str((workspace / given["path"]).write_text(given["content"]))
    if tool == "bash":
        return await shell(given["command"], workspace)
    return json.dumps(backlog.call(tool, **given))


async def attempt(http: httpx.AsyncClient, workspace: Path) -> bool:
    workspace.mkdir()
    backlog, called = Backlog(), []
    messages: list[dict[str, Any]] = [{"role": "user", "content": PROMPT}]
    with closing(sqlite3.connect(workspace / "log.db", isolation_level=None)) as db:
        db.executescript("PRAGMA synchronous = OFF; PRAGMA journal_mode = WAL; CREATE TABLE log (message)")
        while True:
            body = {"model": "m", "messages": messages, "tools": TOOLS}
            reply = (await http.post("/chat/completions", json=body)).json()["choices"][0]["message"]
            added = [reply]
            for call in reply.get("tool_calls", ()):
                called.append(tool := call["function"]["name"])
                result = await use(tool, json.loads(call["function"]["arguments"]), backlog, workspace)
                added.append({"role": "tool", "tool_call_id": call["id"], "content": result})
            db.execute("INSERT INTO log VALUES (?)", (json.dumps(added),))
            messages += added
            if "tool_calls" not in reply:
                return called == ORDER and backlog.done(workspace)


async def worker(url: str, numbers: Iterator[int]) -> int:
    # One shared pool costs time in proportion to its connections, and plain HTTP needs no certificates.
    async with httpx.AsyncClient(base_url=url, verify=False, timeout=60) as http:
        return sum([await attempt(http, Path(str(number))) for number in numbers])


async def main(url: str, count: int, jobs: int) -> None:
    numbers = iter(range(count))
    print("passed:", sum(await asyncio.gather(*(worker(url, numbers) for _ in range(min(count, jobs))))))


asyncio.run(main(**vars(arguments())))
