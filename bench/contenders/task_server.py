"""The task tools over MCP's HTTP transport, in the least form that agents accept. A path is a backlog."""

import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from typing import Any

from receipt import TASK_TOOLS, Backlog, schema

BACKLOGS: dict[str, Backlog] = {}


def answer(backlog: Backlog, method: str, given: dict[str, Any]) -> dict[str, Any]:
    match method:
        case "initialize":
            about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "tasks", "version": "1"}}
            return {"result": about | {"protocolVersion": given["protocolVersion"]}}
        case "tools/list":
            tools = [{"name": name, "inputSchema": schema(names)} for name, names in TASK_TOOLS.items()]
            return {"result": {"tools": tools}}
        case "tools/call":
            text = json.dumps(backlog.call(given["name"], **given.get("arguments", {})))
            return {"result": {"content": [{"type": "text", "text": text}]}}
    return {"error": {"code": -32601, "message": "Method not found"}}


class Handler(BaseHTTPRequestHandler):
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        if "id" not in request:
            self.reply(202)
            return
        said = answer(BACKLOGS[self.path], request["method"], request.get("params", {}))
        self.reply(200, json.dumps({"jsonrpc": "2.0", "id": request["id"]} | said).encode())

    def do_GET(self) -> None:
        self.reply(405)

    def reply(self, status: int, body: bytes = b"") -> None:
        self.send_response_only(status)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


def serve() -> str:
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}"
