"""An MCP server with one tool, which gives the version that follows the one in the file VERSION."""

import json
import sys
from pathlib import Path

TOOL = {"name": "next-version", "description": "The next version number.", "inputSchema": {"type": "object"}}


def result_of(method: str) -> dict[str, object] | None:
    match method:
        case "initialize":
            about = {"name": "versions", "version": "1"}
            return {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": about}
        case "tools/list":
            return {"tools": [TOOL]}
        case "tools/call":
            major, minor = Path("VERSION").read_text().split(".")
            return {"content": [{"type": "text", "text": f"The next version is {major}.{int(minor) + 1}"}]}
    return None


for request in map(json.loads, sys.stdin):
    if "id" in request:
        result = result_of(request["method"])
        answer = {"result": result} if result else {"error": {"code": -32601, "message": "No such method."}}
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer}), flush=True)
