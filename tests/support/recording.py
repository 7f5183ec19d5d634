"""A provider that plays a script in any dialect and keeps every request, and the bare agents to ask it."""

import json
import os
import subprocess
from dataclasses import replace

from support.provider import FakeProvider, Status
from turnproof.models.dialects import sse
from turnproof.models.dialects.wire import WIRES
from turnproof.models.player import play
from turnproof.models.script import Script
from turnproof.verdict import Usage

VENDORS = {"anthropic": "messages", "openai": "responses", "compatible": "chat"}
KEYS = {"ANTHROPIC_API_KEY": "dummy-key-for-a-test", "OPENAI_API_KEY": "dummy-key-for-a-test"}
QUIET = {
    *("PI_OFFLINE", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "DISABLE_TELEMETRY"),
    *("OPENCODE_DISABLE_AUTOUPDATE", "OPENCODE_DISABLE_MODELS_FETCH"),
}


def playing(vendor, script=(), first=(), tokens=0):
    """`first` are answers to give before the script's. One that is None leaves its request to the script."""
    wire, script, first = WIRES[VENDORS[vendor]], Script.model_validate(list(script)), list(first)

    def answer(body):
        if first and (given := first.pop(0)):
            return given
        reply = replace(play(script, wire.decode_request(body)), usage=Usage(input=tokens))
        return streamed(vendor, reply, body["model"])

    return FakeProvider(answer)


def streamed(vendor, reply, model="m"):
    return Status(200, iter([sse.encode(WIRES[VENDORS[vendor]].spell(reply, model))]))


def run_bare(agent, model, level, provider, workspace, home):
    """The agent's own one-shot command, told only where its server is."""
    vendor, _, name = model.partition("/")
    url, env, given = provider.url, dict.fromkeys(QUIET, "1"), b""
    if agent == "pi":
        (home / ".pi/agent").mkdir(parents=True)
        address = url.removesuffix("/v1") if vendor == "anthropic" else url
        (home / ".pi/agent/models.json").write_text(json.dumps({"providers": {vendor: {"baseUrl": address}}}))
        argv = ["pi", "--approve", "--model", model, *["--thinking", level] * bool(level), "--print"]
    elif agent == "claude":
        env["ANTHROPIC_BASE_URL"] = url.removesuffix("/v1")
        argv = [
            "claude",
            "--model",
            name,
            *["--effort", level] * bool(level),
            "--settings",
            json.dumps({"permissions": {"defaultMode": "manual"}}),
            "--print",
        ]
        argv += ["--verbose", "--output-format", "stream-json", "--input-format", "stream-json"]
        given = json.dumps({"type": "user", "message": {"role": "user", "content": "Do it."}}).encode()
    elif agent == "codex":
        (home / ".codex").mkdir(parents=True)
        (home / ".codex/config.toml").write_text(
            f'model_provider = "own"\nanalytics.enabled = false\n'
            f'[model_providers.own]\nname = "own"\nbase_url = "{url}"\nenv_key = "OPENAI_API_KEY"\n'
            f'[projects."{workspace}"]\ntrust_level = "trusted"\n'
        )
        argv = ["codex", "exec", "--model", name, "--dangerously-bypass-approvals-and-sandbox"]
        argv += ["-c", f"model_reasoning_effort={level}"] * bool(level)
    else:
        env["OPENCODE_CONFIG_CONTENT"] = json.dumps({"provider": {vendor: {"options": {"baseURL": url}}}})
        argv = ["opencode", "run", "--model", model, *["--variant", level] * bool(level)]
    home.mkdir(exist_ok=True)
    env |= KEYS | {"PATH": os.environ["PATH"], "HOME": str(home), "PWD": str(workspace), "SHELL": "/bin/bash"}
    return subprocess.run(
        argv if given else [*argv, "Do it."],
        cwd=workspace,
        env=env,
        input=given,
        capture_output=True,
        timeout=90,
    )
