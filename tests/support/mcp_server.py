"""An MCP server on its standard streams, with the tools `Ping` and `Hidden`."""

import json
import os
import sys

for line in sys.stdin:
    request = json.loads(line)
    match request["method"]:
        case "initialize":
            version = request["params"]["protocolVersion"]
            about = {"name": "kit", "version": "1"}
            reply = {
                "result": {"protocolVersion": version, "capabilities": {"tools": {}}, "serverInfo": about}
            }
        case "tools/list":
            schema = {"type": "object", "properties": {}}
            tools = [
                {"name": name, "description": name, "inputSchema": schema} for name in ("Ping", "Hidden")
            ]
            reply = {"result": {"tools": tools}}
        case "tools/call":
            reply = {"result": {"content": [{"type": "text", "text": f"pong {os.environ['WORD']}"}]}}
        case _:
            reply = {"error": {"code": -32601, "message": "No such method"}}
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
