"""Thinking levels, and what is known about which models have them."""

import re

LEVELS = ("off", "minimal", "low", "medium", "high", "xhigh", "max")
BUDGETS = {"minimal": 1024, "low": 2048, "medium": 8192, "high": 16_000, "xhigh": 32_000, "max": 48_000}

_BUDGETED = re.compile(r"claude-(?:3|[a-z]+-4(?![-.][6-9]\b))")
# Each pattern is matched at the start of a model's name, with the levels that such a model refuses.
_LACKING = {
    r"gpt-4": LEVELS,
    r"gpt-5(-mini|-nano)?(-\d{4}|$)": ("off", "xhigh", "max"),
    r"gpt-(5\.|6)": ("minimal",),
    r"gpt-5\.1($|-\d)": ("xhigh",),
    r"gpt-5\.[1-5]\b": ("max",),
    r"gpt-5\.\d-pro": ("off", "low"),
    r"gpt-(6[.\d]*-astra|6\.\d-sol|[.\d]+-cyber)": ("off",),
    r"claude-(fable|(opus|sonnet)-5[-.][5-9]\b)": ("off",),
    r"claude-(opus|sonnet)-4[-.]6\b": ("xhigh",),
}


def openai_effort(level: str) -> str:
    return "none" if level == "off" else level


def takes_a_budget(model: str) -> bool:
    """Up to Claude 4.5, thinking is given a number of tokens. Later models take an effort."""
    return bool(_BUDGETED.search(model))


def levels_of(model: str) -> list[str]:
    """All of them, for a model of which nothing is known."""
    name = model.rpartition("/")[2]
    lacking = {level for pattern, levels in _LACKING.items() if re.match(pattern, name) for level in levels}
    return [level for level in LEVELS if level not in lacking]
