"""The pinned peers, installed apart from the product."""

import json
import subprocess
import sys
from pathlib import Path

PYTHON_PINS = {"pydantic-evals": "2.85.0", "pydantic-ai-slim[openai]": "2.85.0", "openai": "3.77.0"}
NODE_PINS = {"promptfoo": "0.126.0"}


def python(folder: Path) -> Path:
    return folder / "pydantic/bin/python"


def promptfoo(folder: Path) -> Path:
    return folder / "promptfoo/node_modules/.bin/promptfoo"


def install(folder: Path) -> None:
    """No install script of npm's runs, and none of the peers' code."""
    stamp, pins = folder / "pins.json", json.dumps(PYTHON_PINS | NODE_PINS)
    if stamp.exists() and stamp.read_text() == pins:
        return
    wheels = [f"{name}=={version}" for name, version in PYTHON_PINS.items()]
    packages = [f"{name}@{version}" for name, version in NODE_PINS.items()]
    flags = ["--ignore-scripts", "--no-audit", "--no-fund", "--save-exact"]
    commands: list[list[str | Path]] = [
        [sys.executable, "-m", "venv", folder / "pydantic"],
        [python(folder), "-m", "pip", "install", "--quiet", "--only-binary=:all:", *wheels],
        ["npm", "install", "--prefix", folder / "promptfoo", *flags, *packages],
    ]
    for command in commands:
        subprocess.run(command, check=True, stdout=sys.stderr)
    stamp.write_text(pins)
