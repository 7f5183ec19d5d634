"""The instruction files and skills that a request shows, for the agents whose own wire does not name them."""

import re

from turnproof.models.conversation import Request
from turnproof.trace import Loaded

_CLAUDES_FILE = re.compile(
    r"^Contents of (/.+?) \((?:project|user's private project) instructions", re.MULTILINE
)
_OPENCODES_FILE = re.compile(r"^Instructions from: (/.+)$", re.MULTILINE)
_OPENCODES_SKILL = re.compile(r"<name>(.+?)</name>\s*<description>")


def loaded_in(request: Request, user_agent: str) -> Loaded | None:
    if user_agent.startswith("claude-cli"):
        told = "\n".join([request.system, *(message.text for message in request.messages)])
        return Loaded(instructions=tuple(files)) if (files := _CLAUDES_FILE.findall(told)) else None
    if user_agent.startswith("opencode"):
        files, skills = _OPENCODES_FILE.findall(request.system), _OPENCODES_SKILL.findall(request.system)
        return Loaded(instructions=tuple(files), skills=tuple(skills))
    return None
