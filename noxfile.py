"""Bare `nox` needs only Python and Git. Arguments after `--` go to turnproof, or to pytest."""

import hashlib
import os
import shutil
import sys
from pathlib import Path

import nox

sys.path.insert(0, str(Path(__file__).parent / "ci"))
from turnproof import sessions

nox.needs_version = ">=2026.12.24"
nox.options.default_venv_backend = "none"
nox.options.sessions = ["lint", "types", "tests", "contracts", "gate", "build"]
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # The tests start Python hundreds of times.

ENVIRONMENTS = Path(".nox").absolute()
# Each background mutant starts a server twice, so that suite is left to `-- background`.
GATED = ("backlog", "validation")
SKIPPED = """<testsuites><testsuite name="{name}" tests="1" failures="0" errors="0" skipped="1">
<testcase name="{name}"><skipped message="No model is named."/></testcase></testsuite></testsuites>
"""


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


def tool(session: nox.Session, *command: str, path: str = "") -> None:
    tools = environment(session, "dev", "--editable", ".", "--group", "dev")
    session.run(tools / command[0], *command[1:], env={"PATH": f"{path}{tools}:{os.environ['PATH']}"})


def pytest(session: nox.Session, *arguments: str) -> list[str]:
    junit = f"--junitxml=.artifacts/{session.name}/junit.xml"
    return [
        "pytest",
        "--quiet",
        "--numprocesses=auto",
        "--dist=worksteal",
        junit,
        *arguments,
        *session.posargs,
    ]


def plain_tests(session: nox.Session, marked: str, *arguments: str) -> None:
    """Of the tests that bare pytest selects, run those with these marks."""
    options = nox.project.load_toml()["tool"]["pytest"]["ini_options"]["addopts"]
    by_default = options[options.index("-m") + 1]
    tool(session, *pytest(session, "-m", f"{marked} and {by_default}", *arguments))


def wheel(session: nox.Session) -> Path:
    shutil.rmtree("dist", ignore_errors=True)
    session.run(environment(session, "build", "hatchling") / "hatchling", "build")
    return next(Path("dist").glob("*.whl"))


def live(session: nox.Session, suite: str, *, may_skip: bool = False) -> None:
    built = wheel(session)
    named = os.environ.get("TURNPROOF_MODEL") or any(word.startswith("--model") for word in session.posargs)
    out = f".artifacts/live-{suite}"
    if may_skip and not named:
        Path(out).mkdir(parents=True, exist_ok=True)
        Path(out, "junit.xml").write_text(SKIPPED.format(name=session.name))
        session.skip(
            f"No model is named. Run `nox -s {session.name} -- --model VENDOR/NAME`, or set TURNPROOF_MODEL. "
            "To rehearse with no key, give `--model scripted`."
        )
    python = str(environment(session, "wheel", built) / "python")
    Path(out, "junit.xml").unlink(missing_ok=True)  # An earlier skip's.
    if code := sessions.turnproof(session, python, "run", suite, "--out", out, *session.posargs):
        raise SystemExit(code)  # nox would turn every code into 1.


sessions.register(gated=GATED, python=checkout)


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
    tool(session, "mypy", "--num-workers=2")


@nox.session
def tests(session: nox.Session) -> None:
    """Run the quick tests. They need only Python and Git."""
    plain_tests(session, "not slow")


@nox.session
def slow(session: nox.Session) -> None:
    """Run the tests that start many processes. They need only Python and Git."""
    workers = 2 + (os.process_cpu_count() or 1)  # Many of them wait for a process or a timeout.
    plain_tests(session, "slow", f"--numprocesses={workers}")


@nox.session
def build(session: nox.Session) -> None:
    """Build the wheel and the source archive in dist/."""
    wheel(session)


@nox.session
def agents(session: nox.Session) -> None:
    """Install the pinned agents from npm, and rehearse on them. It needs Linux and Node 26 or later."""
    session.run(sys.executable, "ci/agents/install.py", ENVIRONMENTS / "agents")
    offline = ["python", "ci/agents/offline.py"]
    tool(session, *offline, *pytest(session, "-m", "agents"), path=f"{ENVIRONMENTS / 'agents/bin'}:")


@nox.session
def tooling(session: nox.Session) -> None:
    """Test the packages, the page and the workflows. Chromium and actionlint must be on PATH."""
    tool(session, *pytest(session, "-m", "browser or actionlint or packaging"))


@nox.session
def soak(session: nox.Session) -> None:
    """Run hundreds of attempts through faults and kills."""
    tool(session, *pytest(session, "-m", "soak"))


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
