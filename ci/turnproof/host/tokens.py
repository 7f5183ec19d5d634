"""The secrets that the host makes. All have one shape, which every Redactor knows."""

import secrets
from typing import Literal


def new(kind: Literal["claim", "mcp", "secret", "bearer", "ticket"]) -> str:
    return f"tp{kind}_{secrets.token_urlsafe(24)}"


def same(given: str, known: str) -> bool:
    return secrets.compare_digest(given.encode(), known.encode())
