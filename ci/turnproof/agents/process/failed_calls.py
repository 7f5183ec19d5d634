"""Tool calls that failed through no fault of the model's, so that it cannot be judged."""

import re

from turnproof.agents.driver import Launch
from turnproof.errors import Fault
from turnproof.text import clip
from turnproof.trace import ToolCalled

_NO_NAMESPACES = re.compile(r"^bwrap: (loopback: Failed RTM_NEWADDR|setting up uid map).*", re.MULTILINE)
_CONNECTION_LOST = re.compile(
    r"fetch failed$"  # pi 1.12
    r"|The connection to MCP server \S+ closed"  # Claude Code 2.1
    r"|tool call error: .*\s+Caused by:\s+(0: )?Transport send error"  # Codex 0.182
    r"|ECONN[A-Z]+: "  # OpenCode 1.19
)


def fault_behind(call: ToolCalled, output: str, launch: Launch) -> Fault | None:
    """`output` is the result of the call, which has failed."""
    if call.tool in launch.host_tools and _CONNECTION_LOST.match(output):
        fake = launch.fake_tools.get(call.tool)
        if not (fake and fake.result_for(call.tool, call.arguments).text == output):
            return Fault("harness", f"The host did not answer the call of {call.tool}: {clip(output, 200)}")
    # A command that names bwrap failed by the model's doing, and not by the agent's sandbox.
    command = call.arguments.get("command")
    if command and "bwrap" not in str(command) and (refusal := _NO_NAMESPACES.search(output)):
        return Fault(
            "agent",
            f"The agent's own sandbox cannot start on this machine ({refusal[0]}). "
            "Turn it off in the agent's settings: turnproof's sandbox already holds the agent.",
        )
    return None
