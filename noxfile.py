"""Bare `nox` needs only Python and Git. Arguments after `--` go to turnproof, or to pytest."""

import hashlib
import os
import shutil
import sys
from pathlib import Path

import nox

sys.path.insert(0, str(Path(__file__).parent / "ci"))
from turnproof import sessions

nox.needs_version = ">=2025.5.1"
nox.options.default_venv_backend = "none"
nox.options.sessions = ["lint", "types", "tests", "contracts", "gate", "build"]
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # The tests start Python hundreds of times.

ENVIRONMENTS = Path(".nox").absolute()
SUITES = ("backlog", "background", "validation")


def environment(session: nox.Session, name: str, *packages: str | Path) -> Path:
    """The bin folder of an environment that has these packages. Sessions share it while it is up to date."""
    folder, uv = ENVIRONMENTS / name, ENVIRONMENTS / "uv"
    inputs = [Path("pyproject.toml"), *(package for package in packages if isinstance(package, Path))]
    stamp = (
        folder
        / hashlib.sha256(f"{folder}{packages}".encode() + b"".join(map(Path.read_bytes, inputs))).hexdigest()
    )
    if not stamp.exists():
        if not uv.exists():
            session.run(sys.executable, "-m", "venv", uv)
        if not (uv / "bin/uv").exists():
            session.run(uv / "bin/pip", "install", "--quiet", "uv")
        session.run(uv / "bin/uv", "venv", "--quiet", "--clear", "--python", sys.executable, folder)
        session.run(uv / "bin/uv", "pip", "install", "--quiet", "--python", folder, *packages)
        stamp.touch()
    return folder / "bin"


def checkout(session: nox.Session) -> str:
    return str(environment(session, "run", "--editable", ".") / "python")


def tool(session: nox.Session, name: str, *arguments: str, path: str = "") -> None:
    tools = environment(session, "dev", "--editable", ".", "--group", "dev")
    session.run(tools / name, *arguments, env={"PATH": f"{path}{tools}:{os.environ['PATH']}"})


def pytest(session: nox.Session, *arguments: str, path: str = "") -> None:
    junit = f"--junitxml=.artifacts/{session.name}/junit.xml"
    tool(session, "pytest", "--quiet", junit, *arguments, *session.posargs, path=path)


def wheel(session: nox.Session) -> Path:
    shutil.rmtree("dist", ignore_errors=True)
    session.run(environment(session, "build", "hatchling") / "hatchling", "build")
    return next(Path("dist").glob("*.whl"))


def installed_agents(session: nox.Session) -> str:
    session.run(sys.executable, "ci/agents/install.py", ENVIRONMENTS / "agents")
    return f"{ENVIRONMENTS / 'agents/bin'}:"


def live(session: nox.Session, suite: str, *, may_skip: bool = False) -> None:
    built = wheel(session)
    named = os.environ.get("TURNPROOF_MODEL") or any(word.startswith("--model") for word in session.posargs)
    if may_skip and not named:
        session.skip(
            f"No model is named. Run `nox -s {session.name} -- --model VENDOR/NAME`, or set TURNPROOF_MODEL. "
            "To rehearse with no key, give `--model scripted`."
        )
    python = str(environment(session, "wheel", built) / "python")
    out = f".artifacts/live-{suite}"
    if code := sessions.turnproof(session, python, "run", suite, "--out", out, *session.posargs):
        raise SystemExit(code)  # nox would turn every code into 1.


sessions.register(gated=SUITES, python=checkout)


@nox.session
def lint(session: nox.Session) -> None:
    """Check the style, the import layers and the workflows' security."""
    tool(session, "ruff", "check")
    tool(session, "ruff", "format", "--check")
    tool(session, "lint-imports", "--no-cache")
    tool(session, "zizmor", "--offline", "--quiet", ".github", "action.yml")


@nox.session
def types(session: nox.Session) -> None:
    """Check the source with strict mypy."""
    tool(session, "mypy")


@nox.session
def tests(session: nox.Session) -> None:
    """Run the tests that need only Python and Git."""
    pytest(session, "--numprocesses=auto")


@nox.session
def build(session: nox.Session) -> None:
    """Build the wheel and the source archive in dist/."""
    wheel(session)


@nox.session
def agents(session: nox.Session) -> None:
    """Install the pinned agents from npm, and rehearse on them. It needs Node 22.19 or later."""
    pytest(session, "-m", "agents", path=installed_agents(session))


@nox.session
def tooling(session: nox.Session) -> None:
    """Test the page in Chromium and the workflows with actionlint. Both must be on PATH."""
    pytest(session, "-m", "browser or actionlint")


@nox.session
def soak(session: nox.Session) -> None:
    """Run hundreds of attempts through faults and kills."""
    pytest(session, "-m", "soak")


@nox.session
def live_backlog(session: nox.Session) -> None:
    """Build, then run the backlog suite from the wheel. With no model named, it skips."""
    live(session, "backlog", may_skip=True)


@nox.session
def live_background(session: nox.Session) -> None:
    """Build, then run the background suite from the wheel."""
    live(session, "background")


@nox.session
def live_validation(session: nox.Session) -> None:
    """Build, then run the validation suite from the wheel."""
    live(session, "validation")


@nox.session
def bench(session: nox.Session) -> None:
    """Measure speed and memory beside a bare loop. `-- --help` lists the peers and the other measures."""
    python = environment(session, "wheel", wheel(session)) / "python"
    session.run(python, "bench/run.py", *session.posargs)
