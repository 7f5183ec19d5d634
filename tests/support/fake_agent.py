"""`fake_agent.py DRIVER CODE [START]` greets as that driver's agent does, and runs CODE when it is prompted.

CODE has this module's names, and the prompt's line as `prompt`. START runs before anything is read.
"""

import json
import os
import sys

DRIVER, CODE, START = sys.argv[1:4]
MODEL = os.environ.get("FAKE_MODEL", "scripted")
ABLE = {}
TOOLS = ["bash", "read", "write", "edit"]


def write(data):
    sys.stdout.buffer.write(data)
    sys.stdout.buffer.flush()


def say(*lines):
    write(b"".join(json.dumps(line, ensure_ascii=False).encode() + b"\n" for line in lines))


def hear():
    line = sys.stdin.readline()
    return json.loads(line) if line else sys.exit(0)


def notify(method, **params):
    say({"method": method, "params": {"threadId": "t", **params}})


def update(kind, /, **fields):
    notify("session/update", update={"sessionUpdate": kind, **fields})


def raw(**item):
    notify("rawResponseItem/completed", item=item)


def text(words):
    block = {"type": "text", "text": words}
    match DRIVER:
        case "pi":
            say(
                {
                    "type": "message_end",
                    "message": {"role": "assistant", "stopReason": "stop", "content": [block]},
                }
            )
        case "claude":
            say({"type": "assistant", "message": {"id": os.urandom(4).hex(), "content": [block]}})
        case "codex":
            raw(type="message", role="assistant", content=[block])
        case "acp":
            update("agent_message_chunk", content=block)


def begin(prompt):
    match DRIVER:
        case "pi":
            say({"type": "response", "id": prompt["id"], "success": True}, {"type": "agent_start"})
        case "claude":
            say({"type": "command_lifecycle", "command_uuid": prompt["uuid"], "state": "queued"})
            say({"type": "system", "subtype": "init", "tools": TOOLS})
        case "codex":
            say({"id": prompt["id"], "result": {"turn": {"id": f"turn-{prompt['id']}"}}})


def end(prompt, **fields):
    match DRIVER:
        case "pi":
            say({"type": "agent_end", "willRetry": False}, {"type": "agent_settled"})
        case "claude":
            handled = [prompt["uuid"]] if prompt else []
            say(
                {"type": "result", "subtype": "success", "is_error": False, "user_message_uuids": handled}
                | fields
            )
        case "codex":
            notify("turn/completed", turn={"id": f"turn-{prompt['id']}", "status": "completed"} | fields)
        case "acp":
            say({"id": prompt["id"]} | (fields or {"result": {"stopReason": "end_turn"}}))


exec(START)
while True:
    match line := hear():
        case {"type": "get_state"}:
            registered = json.dumps({"tools": TOOLS, "commands": []})
            say(
                {
                    "type": "response",
                    "id": line["id"],
                    "data": {"model": {"id": MODEL}, "thinkingLevel": "off"},
                }
            )
            say({"type": "extension_ui_request", "statusKey": "turnproof", "statusText": registered})
        case {"type": "control_request"}:
            response = {"commands": [], "applied": {"model": MODEL}}
            answer = {"subtype": "success", "request_id": line["request_id"], "response": response}
            say({"type": "control_response", "response": answer})
        case {"method": "initialize" | "thread/start" | "session/new"}:
            codex = {"userAgent": "fake/1 ", "model": MODEL, "thread": {"id": "t"}}
            say(
                {
                    "id": line["id"],
                    "result": codex | {"protocolVersion": 1, "sessionId": "s", "agentCapabilities": ABLE},
                }
            )
        case {"method": "session/load"}:
            text("Replayed.")
            update("tool_call", toolCallId="old", title="bash", status="completed")
            say({"id": line["id"], "result": None})
        case {"type": "prompt" | "user"} | {"method": "turn/start" | "session/prompt"}:
            begin(line)
            exec(CODE, globals() | {"prompt": line})
