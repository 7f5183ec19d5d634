"""Stands for your agent. It reads a prompt, works with a shell, and prints what it does as JSON lines."""

import json
import os
import subprocess
import sys
from typing import Any
from urllib.request import Request, urlopen

PARAMETERS = {"type": "object", "properties": {"command": {"type": "string"}}, "required": ["command"]}
BASH = {"type": "function", "function": {"name": "bash", "parameters": PARAMETERS}}


def ask(messages: list[Any]) -> Any:
    body = {"model": os.environ["TINY_MODEL"], "messages": messages, "tools": [BASH]}
    headers = {"authorization": f"Bearer {os.environ['TINY_KEY']}", "content-type": "application/json"}
    request = Request(f"{os.environ['TINY_URL']}/chat/completions", json.dumps(body).encode(), headers)
    with urlopen(request) as response:
        return json.load(response)["choices"][0]["message"]


def report(**fields: object) -> None:
    print(json.dumps(fields), flush=True)


def main() -> None:
    messages = [{"role": "user", "content": sys.stdin.read()}]
    while True:
        messages.append(reply := ask(messages))
        report(said=reply.get("content") or "")
        if not reply.get("tool_calls"):
            return
        for call in reply["tool_calls"]:
            command = json.loads(call["function"]["arguments"])["command"]
            report(id=call["id"], command=command)
            code, output = subprocess.getstatusoutput(command)
            report(id=call["id"], code=code, output=output[-4000:])
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": output[-4000:]})


if __name__ == "__main__":
    main()
