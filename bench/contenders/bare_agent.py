"""The least that drives a real agent through the receipt job: one process for each attempt, in a new home."""

import json
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from receipt import PROMPT, Backlog, arguments
from task_server import BACKLOGS, serve

Command = tuple[list[str], dict[str, str]]


def pi(home: Path, tasks: str) -> Command:
    provider = {"baseUrl": given.url, "api": "openai-completions", "apiKey": "dummy"}
    models = {"providers": {"bench": provider | {"models": [{"id": given.model}]}}}
    (home / "models.json").write_text(json.dumps(models))
    (home / "mcp.json").write_text(
        json.dumps({"mcpServers": {"tasks": {"url": tasks, "exposure": "direct"}}})
    )
    argv = ["--offline", "--no-extensions", "--no-skills", "--no-prompt-templates", "--no-themes"]
    argv += ["--no-context-files", "-e", "builtin:mcp", "--tools", "bash,read,write,edit,mcp__tasks__*"]
    env = {"PI_CODING_AGENT_DIR": str(home), "PI_SKIP_VERSION_CHECK": "1", "PI_TELEMETRY": "0"}
    return [*argv, "--provider", "bench"], env


def claude(home: Path, tasks: str) -> Command:
    servers = json.dumps({"mcpServers": {"tasks": {"type": "http", "url": tasks}}})
    argv = ["--setting-sources", "", "--strict-mcp-config", "--mcp-config", servers]
    argv += ["--tools", "Bash,Read,Write,Edit", "--allowedTools", "Bash,Write,mcp__tasks"]
    env = {"ANTHROPIC_BASE_URL": given.url.removesuffix("/v1"), "ANTHROPIC_API_KEY": "dummy"}
    off = ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "CLAUDE_CODE_DISABLE_AUTO_MEMORY", "DISABLE_TELEMETRY")
    env |= dict.fromkeys(off, "1") | {"CLAUDE_CODE_TMPDIR": str(home)}
    return [*argv, "--permission-mode", "dontAsk"], env


def attempt(number: int) -> bool:
    home, workspace = Path(f"home-{number}").absolute(), Path(f"workspace-{number}")
    home.mkdir()
    workspace.mkdir()
    backlog = BACKLOGS[f"/{number}"] = Backlog()
    argv, env = {"pi": pi, "claude": claude}[given.agent](home, f"{tasks_url}/{number}")
    env |= {"PATH": os.environ["PATH"], "HOME": str(home), "TMPDIR": str(home)}
    subprocess.run(
        [given.agent, *argv, "--model", given.model, "-p", PROMPT], cwd=workspace, env=env, check=True
    )
    return backlog.done(workspace)


given, tasks_url = arguments("agent", "model"), serve()
with ThreadPoolExecutor(given.jobs) as pool:
    print("passed:", sum(pool.map(attempt, range(given.count))))
