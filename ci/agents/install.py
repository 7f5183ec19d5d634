"""`python ci/agents/install.py DIR` leaves the agents that package.json pins as commands in DIR/bin."""

import json
import platform
import shutil
import subprocess
import sys
from pathlib import Path

PINS = Path(__file__).with_name("package.json")
MACHINE = f"{sys.platform}-{'arm64' if platform.machine() in ('arm64', 'aarch64') else 'x64'}"
# No install script runs, so each command is linked straight to the program in its platform's package.
PROGRAMS = {
    "pi": "@earendil-works/pi-coding-agent/dist/bundle/cli.js",
    "claude": f"@anthropic-ai/claude-code-{MACHINE}/claude",
    "codex": f"@openai/codex-{MACHINE}/vendor/*/bin/codex",
    "opencode": f"opencode-{MACHINE}/bin/opencode",
    "rg": f"@openai/codex-{MACHINE}/vendor/*/codex-path/rg",  # OpenCode would download one.
}


def installed(modules: Path) -> bool:
    for package, version in json.loads(PINS.read_text())["dependencies"].items():
        manifest = modules / package / "package.json"
        if not manifest.exists() or json.loads(manifest.read_text())["version"] != version:
            return False
    return all(any(modules.glob(pattern)) for pattern in PROGRAMS.values())


def install(folder: Path) -> None:
    modules, commands = folder / "node_modules", folder / "bin"
    commands.mkdir(parents=True, exist_ok=True)
    if not installed(modules):
        npm = shutil.which("npm") or sys.exit("npm is not on PATH. Install Node 26 or later.")
        shutil.copy(PINS, folder)
        flags = ["--ignore-scripts", "--no-package-lock", "--no-audit", "--no-fund"]
        subprocess.run([npm, "install", *flags], cwd=folder, check=True)
    for name, pattern in PROGRAMS.items():
        program = next(modules.glob(pattern), None) or sys.exit(f"npm has no build of {name} for {MACHINE}.")
        (commands / name).unlink(missing_ok=True)
        (commands / name).symlink_to(".." / program.relative_to(folder))


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    install(Path(sys.argv[1]).resolve())
