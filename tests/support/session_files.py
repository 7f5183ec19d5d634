"""Writes one conversation as each agent would keep it, and checks such files as a user would."""

import json
from dataclasses import dataclass, field
from itertools import count

from click.testing import CliRunner

from support.command import Ran
from turnproof.checks.transcript import Results, Transcript
from turnproof.cli import main
from turnproof.models import patches
from turnproof.transcripts.finding import find

FOLDER = "/home/me/shop"


@dataclass
class Prompt:
    text: str


@dataclass
class Call:
    """A step with one call, in canonical terms. With no `output`, it never returned."""

    tool: str
    arguments: dict = field(default_factory=dict)
    output: str | None = ""
    ok: bool = True


def bash(command, output="", ok=True):
    return Call("bash", {"command": command}, output, ok)


def edit(path, old="a = 1", new="a = 2"):
    return Call("edit", {"path": path, "old": old, "new": new})


def timed(records, start=0):
    stamps = (f"2026-03-01T10:{at // 60:02}:{at % 60:02}Z" for at in count(start))
    return [{"timestamp": stamp} | record for record, stamp in zip(records, stamps, strict=False)]


def claude(*items, model="opus", version="2.1.9", start=0, **each):
    """Any item that is text is an answer."""
    names = {"bash": "Bash", "edit": "Edit", "write": "Write", "subagent": "Agent"}
    keys = {"path": "file_path", "old": "old_string", "new": "new_string"}
    usage = {"input_tokens": 10, "cache_read_input_tokens": 90, "output_tokens": 5}
    records = []
    for id, item in enumerate(items):
        reply = {"id": f"msg_{id}", "model": model, "usage": usage}
        if isinstance(item, Prompt):
            records.append({"type": "user", "message": {"content": item.text}})
            continue
        thought = {
            "content": [{"type": "thinking", "thinking": "Hm."}],
            "usage": usage | {"output_tokens": 1},
        }
        records.append({"type": "assistant", "message": reply | thought})
        if isinstance(item, str):
            records.append(
                {"type": "assistant", "message": reply | {"content": [{"type": "text", "text": item}]}}
            )
            continue
        given = {keys.get(key, key): value for key, value in _absolute(item).items()}
        use = {"type": "tool_use", "id": f"c{id}", "name": names.get(item.tool, item.tool), "input": given}
        records.append({"type": "assistant", "message": reply | {"content": [use]}})
        if item.output is not None:
            result = {"type": "tool_result", "tool_use_id": f"c{id}", "content": item.output}
            records.append({"type": "user", "message": {"content": [result | {"is_error": not item.ok}]}})
    shared = {"cwd": FOLDER, "version": version} | each
    return timed((record | shared | {"uuid": f"u{n}"} for n, record in enumerate(records)), start)


def codex(*items, start=0, **meta):
    def line(kind, **payload):
        return {"type": kind, "payload": payload}

    records = [line("session_meta", **{"id": "main", "cwd": FOLDER, "cli_version": "0.1.9"} | meta)]
    steps = 0
    for id, item in enumerate(items):
        if isinstance(item, Prompt):
            context = "<environment_context>\n</environment_context>"
            records += [
                line("event_msg", type="task_started", turn_id=f"{meta.get('id')}-{id}"),
                line("turn_context", model="gpt"),
                line("event_msg", type="token_count", info=None),
                *(
                    line("response_item", type="message", role="user", content=[{"text": text}])
                    for text in (context, item.text)
                ),
                line("event_msg", type="user_message", message=item.text),
            ]
            continue
        steps += 1
        total = {"input_tokens": 100 * steps, "cached_input_tokens": 90 * steps, "output_tokens": 5 * steps}
        counted = [line("event_msg", type="token_count", info={"total_token_usage": total})] * 2
        if isinstance(item, str):
            said = line("response_item", type="message", role="assistant", content=[{"text": item}])
            records += [line("event_msg", type="agent_message", message=item), said, *counted]
            continue
        name, given, output = item.tool, json.dumps(item.arguments), item.output
        if item.tool in ("edit", "write"):
            name, given = "apply_patch", patches.write(item.tool, _absolute(item))
        elif item.tool == "bash":
            name, given = "exec_command", json.dumps({"cmd": item.arguments["command"]})
        if name != item.tool and output is not None and not output.startswith("Process running"):
            output = f"Process exited with code {int(not item.ok)}\nOutput:\n{output}"
        records += [
            line("response_item", type="function_call", call_id=f"c{id}", name=name, arguments=given),
            *counted,
        ]
        if output is not None:
            records.append(
                line("response_item", type="function_call_output", call_id=f"c{id}", output=output)
            )
    return timed(records, start)


def pi(*items):
    messages = []
    for id, item in enumerate(items):
        reply = {"role": "assistant", "model": "sonnet", "usage": {"input": 10, "cacheRead": 90, "output": 5}}
        if isinstance(item, Prompt):
            messages.append({"role": "user", "content": [{"type": "text", "text": item.text}]})
        elif isinstance(item, str):
            messages.append(reply | {"content": [{"type": "text", "text": item}], "stopReason": "stop"})
        else:
            given = {{"old": "oldText", "new": "newText"}.get(k, k): v for k, v in _absolute(item).items()}
            call = {"type": "toolCall", "id": f"c{id}|fc", "name": item.tool, "arguments": given}
            messages.append(reply | {"content": [call], "stopReason": "toolUse"})
            if item.output is not None:
                result = {
                    "toolCallId": f"c{id}|fc",
                    "content": [{"text": item.output}],
                    "isError": not item.ok,
                }
                messages.append({"role": "toolResult"} | result)
    return timed([{"type": "session", "cwd": FOLDER}, *({"type": "message", "message": m} for m in messages)])


def atif(*items, outcomes=True, **more):
    steps = []
    for id, item in enumerate(items):
        step = {"source": "agent", "message": ""}
        step["metrics"] = {"prompt_tokens": 100, "cached_tokens": 90, "completion_tokens": 5}
        if isinstance(item, Prompt):
            step = {"source": "user", "message": item.text}
        elif isinstance(item, str):
            step["message"] = item
        else:
            step["tool_calls"] = [
                {"tool_call_id": f"c{id}", "function_name": item.tool, "arguments": item.arguments}
            ]
            result = {"content": item.output} | ({"extra": {"is_error": not item.ok}} if outcomes else {})
            step["observation"] = {"results": [result] * (item.output is not None)}
        steps.append({"step_id": id + 1} | step)
    agent = {"name": "other", "version": "3", "model_name": "qwen"}
    return {"schema_version": "ATIF-v1.7", "agent": agent, "steps": timed(steps)} | more


FORMATS = (claude, codex, pi, atif)


def _absolute(call):
    path = call.arguments.get("path")
    return call.arguments | ({"path": f"{FOLDER}/{path}"} if path and not path.startswith("/") else {})


def save(path, written):
    """A list is saved as JSON lines, and anything else as one document."""
    path.parent.mkdir(parents=True, exist_ok=True)
    lines = (
        [json.dumps(one) for one in written] if isinstance(written, list) else [json.dumps(written, indent=1)]
    )
    path.write_text("".join(f"{line}\n" for line in lines))
    return path


def read(path):
    (file,) = find([path]).sessions
    return Transcript(file.read().trace, Results())


def calls(transcript):
    return [(call.thread, call.tool, call.arguments, call.ok, call.output) for call in transcript.calls]


def invoke(*arguments):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    return Ran(result.exit_code, result.stdout, result.stderr)


def check(folder, checks, *arguments, **keys):
    """`checks` are a file's, or the name of the rules."""
    rules = checks if isinstance(checks, str) else save(folder / "rules/own.yaml", {"checks": checks} | keys)
    return invoke("check", rules, *arguments, "--json", "--out", folder / "out")
