"""Recognises secrets of well-known shapes, whose values turnproof was never told."""

import re

URL_PASSWORD = r"://[^\s/:@\"]*:(?P<secret>(?!\[redacted\])[^\s/\"]{1,256})@"

# Each pattern is keyed by a hint that its matches contain. Testing the hints first is far faster than one
# pattern of alternatives.
_SHAPES = {
    "tp": r"tp(?:claim|mcp|secret|bearer|ticket)_[\w-]{32}",  # what the host makes
    # The runner never learns an MCP token, so it is known by its start in hex and in base64 too.
    "74706d63705f": r"74706d63705f[0-9a-f\n]{64,66}",
    **{start: rf"{start}[\w+/\n-]{{1,46}}" for start in ("dHBtY3Bf", "RwbWNwX", "0cG1jcF")},
    "sk-": r"sk-(?<![^\\][A-Za-z]sk-)(?=[\w-]{0,64}[0-9A-Z])[\w-]{20,}",
    "k_live_": r"[sr]k_live_\w{16,}",
    "gh": r"gh[pousr]_[A-Za-z0-9]{20,}",
    "github_pat_": r"github_pat_\w{20,}",
    "glpat-": r"glpat-[\w-]{20,}",
    "xox": r"xox[abeprs]-[\w-]{10,}",
    "AKIA": r"AKIA[0-9A-Z]{16}\b",
    "ASIA": r"ASIA[0-9A-Z]{16}\b",
    "AIza": r"AIza[\w-]{35}",
    "hf_": r"hf_[A-Za-z0-9]{30,}",
    "npm_": r"npm_[A-Za-z0-9]{30,}",
    "pypi-": r"pypi-AgE[\w-]{30,}",
    "eyJ": r"eyJ(?<![\w-]eyJ)[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*",
    "PRIVATE KEY": r"(?s)-----BEGIN [A-Z ]{0,20}PRIVATE KEY.*?(?:-----END [A-Z ]{0,40}-----|\Z)",
    "earer ": r"[Bb]earer +(?P<secret>(?![a-z]{1,19}\b(?![+/~-]))[\w.~+/-]{8,}=*)",
    "uthorization": r"uthorization[\\\"']*: *[\\\"']*(?i:basic|bearer|token) +(?P<secret>[\w.~+/-]+=*)",
    "://": URL_PASSWORD,
    "claim": r"claim_?[Ii]d[\\\"']* ?[:=] ?[\\\"']*(?P<secret>[\w-]{12,})",
    "pi-key": r"pi-key[\\\"']*: *[\\\"']*(?P<secret>[\w-]{12,})",
}


def shapes_for(text: str) -> list[re.Pattern[str]]:
    """The patterns that could match in this text."""
    return [re.compile(shape) for hint, shape in _SHAPES.items() if hint in text]
