"""`python model_server.py [LATENCY]` plays the receipt job or uses a skill, and prints its port.

It ends with its input. Each reply follows from the request alone. It speaks bare HTTP/1.1, since it
shares its cores with what is being timed. `GET /finished` counts the conversations that reached their end.
"""

import asyncio
import json
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any

Json = dict[str, Any]
Call = tuple[str, str, Json]

CLOSING = "The receipt is written and checked."
RECEIPT = re.compile(rb"(receipt-[0-9a-f]{16})")
CLAIM = re.compile(rb'claimId\\*": ?\\*"([\w-]{16,})')
LENGTH = re.compile(rb"\r\ncontent-length: *(\d+)", re.IGNORECASE)


def seen(pattern: re.Pattern[bytes], text: bytes) -> str:
    return found[1].decode() if (found := pattern.search(text)) else "unseen"


def next_call(body: bytes, results: int, offered: list[str]) -> Call | None:
    """The id, name and arguments of the call that follows so many results, in the agent's own spelling."""
    receipt = seen(RECEIPT, body)
    job: list[tuple[str, Json]] = [
        ("TaskList", {}),
        ("TaskGet", {"id": "1"}),
        ("TaskClaim", {"id": "1"}),
        ("write", {"file_path" if "Write" in offered else "path": "receipt.txt", "content": receipt}),
        ("bash", {"command": f"grep -x {receipt} receipt.txt"}),
        ("TaskUpdate", {"id": "1", "status": "completed", "claimId": seen(CLAIM, body)}),
    ]
    if b"Note for our users" in body:
        job = [("Skill", {"skill": "notes:changelog"})]
    if results >= len(job):
        return None
    tool, arguments = job[results]
    name = next((name for name in offered if name.lower().endswith(tool.lower())), tool)
    return f"call_{results}", name, arguments


def chat(request: Json, body: bytes) -> tuple[str, Call | None]:
    results = sum(message["role"] == "tool" for message in request["messages"])
    call = next_call(body, results, [tool["function"]["name"] for tool in request.get("tools", ())])
    message: Json = {"role": "assistant", "content": None if call else CLOSING}
    if call:
        function = {"name": call[1], "arguments": json.dumps(call[2])}
        message["tool_calls"] = [{"index": 0, "id": call[0], "type": "function", "function": function}]
    head = {"id": f"reply_{results}", "created": 1, "model": request["model"]}
    end = {"index": 0, "finish_reason": "tool_calls" if call else "stop"}
    usage = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}
    if not request.get("stream"):
        whole = {"object": "chat.completion", "choices": [end | {"message": message}], "usage": usage}
        return json.dumps(head | whole), call
    head["object"] = "chat.completion.chunk"
    chunks = (
        head | {"choices": [{"index": 0, "delta": message}]},
        head | {"choices": [end | {"delta": {}}], "usage": usage},
    )
    return "".join(f"data: {data}\n\n" for data in (*map(json.dumps, chunks), "[DONE]")), call


def messages(request: Json, body: bytes) -> tuple[str, Call | None]:
    """Always streamed, as Claude Code asks."""
    results = len(re.findall(rb'"type": ?"tool_result"', body))
    call = next_call(body, results, [tool["name"] for tool in request.get("tools", ())])
    block: Json = {"type": "text", "text": ""}
    delta = {"type": "text_delta", "text": CLOSING}
    if call:
        block = {"type": "tool_use", "id": call[0], "name": call[1], "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(call[2])}
    usage = {"input_tokens": 100, "output_tokens": 10}
    message = {"id": f"reply_{results}", "type": "message", "role": "assistant", "model": request["model"]}
    events: dict[str, Json] = {
        "message_start": {"message": message | {"content": [], "usage": usage}},
        "content_block_start": {"index": 0, "content_block": block},
        "content_block_delta": {"index": 0, "delta": delta},
        "content_block_stop": {"index": 0},
        "message_delta": {"delta": {"stop_reason": "tool_use" if call else "end_turn"}, "usage": usage},
        "message_stop": {},
    }
    frames = (
        f"event: {name}\ndata: {json.dumps({'type': name} | rest)}\n\n" for name, rest in events.items()
    )
    return "".join(frames), call


DIALECTS: dict[bytes, Callable[[Json, bytes], tuple[str, Call | None]]] = {
    b"/v1/chat/completions": chat,
    b"/v1/messages": messages,
}


def response(status: str, text: str) -> bytes:
    kind = "text/event-stream" if text.endswith("\n\n") else "application/json"
    return f"HTTP/1.1 {status}\r\ncontent-type: {kind}\r\ncontent-length: {len(text)}\r\n\r\n{text}".encode()


class Server:
    def __init__(self, latency: float) -> None:
        self.latency = latency
        self.finished = 0

    async def converse(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(asyncio.IncompleteReadError, ConnectionError):
            while head := await reader.readuntil(b"\r\n\r\n"):
                body = await reader.readexactly(int(length[1]) if (length := LENGTH.search(head)) else 0)
                writer.write(await self.answer(head.split(maxsplit=2)[1].partition(b"?")[0], body))
        writer.close()

    async def answer(self, path: bytes, body: bytes) -> bytes:
        if path == b"/finished":
            return response("200 OK", str(self.finished))
        if path not in DIALECTS:
            return response("404 Not Found", "")
        text, call = DIALECTS[path](json.loads(body), body)
        self.finished += call is None
        if self.latency:
            await asyncio.sleep(self.latency)
        return response("200 OK", text)


async def main(latency: float = 0) -> None:
    server = await asyncio.start_server(Server(latency).converse, "127.0.0.1", 0, backlog=1024)
    print(server.sockets[0].getsockname()[1], flush=True)
    await asyncio.to_thread(sys.stdin.read)


if __name__ == "__main__":
    asyncio.run(main(*map(float, sys.argv[1:])))
