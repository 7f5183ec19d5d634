"""The secrets that the host makes. All have one shape, so that they can be redacted wherever they turn up."""

import secrets
from typing import Literal

PATTERN = r"tp(?:claim|mcp|secret|bearer|ticket)_[\w-]{32}"


def new(kind: Literal["claim", "mcp", "secret", "bearer", "ticket"]) -> str:
    return f"tp{kind}_{secrets.token_urlsafe(24)}"


def same(given: str, known: str) -> bool:
    return secrets.compare_digest(given.encode(), known.encode())
