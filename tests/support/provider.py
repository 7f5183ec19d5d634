"""A chat-completions server on a real loopback socket. It shares no code with turnproof.

    with FakeProvider(lambda body: Says(calls=[("TaskList", {})])) as provider:
        ...  # provider.url is the base URL; provider.requests is what it was sent

The function is called on the request's own thread, so it may block. It returns text, Says, Status or Dropped.
"""

import contextlib
import itertools
import json
import socket
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

_ids = itertools.count(1)


@dataclass
class Says:
    """A reply, streamed if the request asks for that. `calls` are pairs of a name and its arguments."""

    text: str = ""
    calls: list = field(default_factory=list)
    input_tokens: int = 10
    output_tokens: int = 5


@dataclass
class Status:
    """Any response. `body` is an error's message, JSON, raw bytes, or an iterator of chunks of bytes."""

    code: int
    body: object = "it went wrong"
    headers: dict = field(default_factory=dict)


@dataclass
class Dropped:
    """The connection closes midway: after `text` in a stream, or before any response when there is none."""

    text: str = ""


@dataclass
class Received:
    path: str
    headers: dict
    body: dict


def in_turn(*answers):
    """Gives each answer once, and the last one from then on."""
    remaining = itertools.chain(answers, itertools.repeat(answers[-1]))
    return lambda body: next(remaining)


def step(body):
    """How many times the model has answered in this conversation."""
    return sum(message["role"] == "assistant" for message in body["messages"])


def frame(event):
    return f"data: {json.dumps(event, ensure_ascii=False)}\n\n".encode()


def chunk(delta, finish=None):
    choice = {"index": 0, "delta": delta, "finish_reason": finish}
    return frame({"id": "fake", "object": "chat.completion.chunk", "choices": [choice]})


class FakeProvider(ThreadingHTTPServer):
    request_queue_size = 512

    def __init__(self, answer):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.answer = answer
        self.requests = []
        self.connections = []
        self.url = f"http://127.0.0.1:{self.server_port}/v1"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
        for connection in self.connections:
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        self.server.connections.append(self.connection)
        with contextlib.suppress(ConnectionError):
            super().handle()

    def log_message(self, *_):
        pass

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        headers = {name.lower(): value for name, value in self.headers.items()}
        self.server.requests.append(Received(self.path, headers, body))
        answer = self.server.answer(body)
        match Says(answer) if isinstance(answer, str) else answer:
            case Says() as says:
                self._send(Status(200, _stream(says) if body.get("stream") else _whole(says)))
            case Status() as status:
                self._send(status)
            case Dropped(text):
                if text:
                    self._send(Status(200, iter([chunk({"role": "assistant", "content": text})])), end=False)
                self.close_connection = True

    def _send(self, status, end=True):
        body = {"error": {"message": status.body}} if isinstance(status.body, str) else status.body
        body = json.dumps(body).encode() if isinstance(body, dict | list) else body
        if isinstance(body, bytes):
            headers = {"content-type": "application/json", "content-length": len(body)}
        else:
            headers = {"content-type": "text/event-stream", "transfer-encoding": "chunked"}
        self.send_response(status.code)
        for name, value in (headers | status.headers).items():
            self.send_header(name, value)
        self.end_headers()
        if isinstance(body, bytes):
            self.wfile.write(body)
            return
        for data in itertools.chain(filter(None, body), [b""] if end else []):
            self.wfile.write(b"%x\r\n%b\r\n" % (len(data), data))


def _calls(says):
    for name, arguments in says.calls:
        function = {"name": name, "arguments": json.dumps(arguments)}
        yield {"id": f"call_{next(_ids)}", "type": "function", "function": function}


def _usage(says):
    total = says.input_tokens + says.output_tokens
    return {
        "prompt_tokens": says.input_tokens,
        "completion_tokens": says.output_tokens,
        "total_tokens": total,
    }


def _finish(says):
    return "tool_calls" if says.calls else "stop"


def _whole(says):
    message = {"role": "assistant", "content": says.text or None}
    if says.calls:
        message["tool_calls"] = list(_calls(says))
    choice = {"index": 0, "message": message, "finish_reason": _finish(says)}
    return {"id": "fake", "object": "chat.completion", "choices": [choice], "usage": _usage(says)}


def _stream(says):
    yield chunk({"role": "assistant", "content": says.text})
    for index, call in enumerate(_calls(says)):
        name, arguments = call["function"].values()
        yield chunk({"tool_calls": [call | {"index": index, "function": {"name": name, "arguments": ""}}]})
        for half in (arguments[: len(arguments) // 2], arguments[len(arguments) // 2 :]):
            yield chunk({"tool_calls": [{"index": index, "function": {"arguments": half}}]})
    yield chunk({}, _finish(says))
    yield frame({"id": "fake", "object": "chat.completion.chunk", "choices": [], "usage": _usage(says)})
    yield b"data: [DONE]\n\n"
