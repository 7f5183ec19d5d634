"""An MCP server on standard streams, with one tool whose name has a hyphen."""

import json
import sys

TOOL = {
    "name": "find-word",
    "description": "Finds a word.",
    "inputSchema": {"type": "object", "properties": {}},
}
RESULTS = {
    "initialize": {
        "protocolVersion": "2025-06-18",
        "capabilities": {"tools": {}},
        "serverInfo": {"name": "words", "version": "1"},
    },
    "tools/list": {"tools": [TOOL]},
    "tools/call": {"content": [{"type": "text", "text": "found"}]},
}

for request in map(json.loads, sys.stdin):
    if "id" in request:
        known = request["method"] in RESULTS
        answer = (
            {"result": RESULTS[request["method"]]} if known else {"error": {"code": -32601, "message": "No"}}
        )
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer}), flush=True)
