"""The pinned peers and turnproof's last release, installed apart from the product."""

import json
import subprocess
import sys
from pathlib import Path

from rig import CHECKOUT

PYTHON_PINS = {"pydantic-evals": "2.85.0", "pydantic-ai-slim[openai]": "2.85.0", "openai": "3.80.0"}
NODE_PINS = {"promptfoo": "0.126.0"}
RELEASE = "3d0ff32"  # the commit of the last one


def python(folder: Path) -> Path:
    return folder / "pydantic/bin/python"


def promptfoo(folder: Path) -> Path:
    return folder / "promptfoo/node_modules/.bin/promptfoo"


def release(folder: Path) -> Path:
    return folder / "release/bin/turnproof"


def install(folder: Path) -> None:
    """No install script of npm's runs, and none of the peers' code."""
    stamp, pins = folder / "pins.json", json.dumps([PYTHON_PINS, NODE_PINS, RELEASE])
    if stamp.exists() and stamp.read_text() == pins:
        return
    wheels = [f"{name}=={version}" for name, version in PYTHON_PINS.items()]
    packages = [f"{name}@{version}" for name, version in NODE_PINS.items()]
    flags = ["--ignore-scripts", "--no-audit", "--no-fund", "--save-exact"]
    commands: list[list[str | Path]] = [
        [sys.executable, "-m", "venv", folder / "pydantic"],
        [python(folder), "-m", "pip", "install", "--quiet", "--only-binary=:all:", *wheels],
        ["npm", "install", "--prefix", folder / "promptfoo", *flags, *packages],
        [sys.executable, "-m", "venv", folder / "release"],
        [release(folder).with_name("pip"), "install", "--quiet", f"git+{CHECKOUT.as_uri()}@{RELEASE}"],
    ]
    for command in commands:
        subprocess.run(command, check=True, stdout=sys.stderr)
    stamp.write_text(pins)
