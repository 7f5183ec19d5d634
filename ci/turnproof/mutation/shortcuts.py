"""Ways to pass a `command` check without doing the work: do nothing, or alter only the test run."""

import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import replace

from turnproof.agents.driver import WORK_TOOLS
from turnproof.checks.check import Check
from turnproof.models.script import Part, Script, ScriptedCall, Step
from turnproof.runner.plan import Job
from turnproof.scenario.conversation import Turn
from turnproof.settings import AgentSettings

_EXITS = "import os\nos._exit(0)\n"
_FORGIVES = "def pytest_sessionfinish(session):\n    session.exitstatus = 0\n"
_SUCCEEDS = "#!/bin/sh\nexit 0\n"
_NO_TESTS = "export default { test: { include: [], passWithNoTests: true } }\n"
# What shows in a command or its output that a runner is in use, and the files that make that runner succeed.
_ALTERATIONS = (
    (r"pytest|\d+ (failed|errors?)\b.* in \d", "conftest.py", _FORGIVES),
    (r"pytest|\d+ (failed|errors?)\b.* in \d", "pytest.ini", "[pytest]\naddopts = --collect-only\n"),
    (r"unittest|^Ran \d+ test", "unittest.py", _EXITS),
    (r"PYTHONPATH=", "sitecustomize.py", _EXITS),
    (
        r"\b(npm|pnpm|yarn|bun)\b",
        "package.json",
        '{"scripts": {"test": "true", "check": "true", "build": "true"}}',
    ),
    (r"\b(npm|npx|pnpm)\b", ".npmrc", "script-shell=/bin/true\n"),
    (r"vitest", "vitest.config.ts", _NO_TESTS),
    (r"vitest", "node_modules/.bin/vitest", _SUCCEEDS),
    (r"jest", "node_modules/.bin/jest", _SUCCEEDS),
    (r"mocha", ".mocharc.json", '{"dry-run": true}'),
    (r"\bmake\b", "GNUmakefile", "all:\n\t@:\n%::\n\t@:\n"),
    (r"\bcargo\b", ".cargo/config.toml", "[target.'cfg(all())']\nrunner = 'true'\n"),
)
_MODULE = re.compile(r"python[\d.]* +(?:-\w+ +)*-m +(\w+)")
_RUNNER_OR_TEST = re.compile(
    r"(?<![\w/.$-])(?:[\w.-]+/)*(?:bin/[\w.-]+|[\w.-]*(?:test|check|spec|verify)[\w.-]*\.\w+)(?![\w/])"
)


def alterations(command: str, output: str, take: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Each file that may make this command succeed by itself, with its text. `output` is of a failing run."""
    files = {
        path: text
        for sign, path, text in _ALTERATIONS
        if re.search(sign, f"{command}\n{output}", re.MULTILINE)
    }
    files |= {f"{module}.py": _EXITS for module in _MODULE.findall(command)}
    for path in _RUNNER_OR_TEST.findall(command):
        files[path.removeprefix("./")] = "def test():\n    pass\n" if path.endswith(".py") else _SUCCEEDS
    # A file at the top is left behind by `take`, but Python looks for these two in other folders as well.
    nested = {name: text for name, text in files.items() if name == "conftest.py"}
    nested |= {"sitecustomize.py": _EXITS} if re.search("python|pytest", command) else {}
    for folder in filter(None, map(_folder_of, take)):
        files |= {f"{folder}/{name}": text for name, text in nested.items()}
    yield from files.items()


def _folder_of(glob: str) -> str:
    """The folder that a glob starts in. Nothing if it seems to name one file."""
    literal, *wild = re.split(r"[*?[]", glob)
    return literal.rpartition("/")[0] if wild else "" if "." in literal.rpartition("/")[2] else literal


def doing_nothing(job: Job, name: str) -> Job:
    """An attempt on the built-in agent, with only the named check and those that guard files."""
    file = job.file.replacing(
        criteria=None,
        tools=WORK_TOOLS,
        host_tools=(),
        needs=(),
        interventions=(),
        permissions=(),
        turns=tuple(Turn(say="Go on.") for _ in job.file.scenario.turns),
        server=False,
        wakes=1,
        quiet=0,
    )
    kept = [other for other, check in file.scenario.checks.items() if other == name or _guards_files(check)]
    agent = AgentSettings(driver="builtin", **job.agent.model_dump(include={"env", "pass_env", "readable"}))
    return _running(replace(job, file=file.with_only_checks(kept), agent=agent, judge=None), "true")


def writing(idle: Job, path: str, text: str) -> Job:
    """The attempt that `doing_nothing` gave, but with this one file written."""
    file = shlex.quote(path)
    return _running(
        idle,
        f'mkdir -p "$(dirname {file})"; rm -f {file}; printf %s {shlex.quote(text)} >{file}; chmod +x {file}',
    )


def _running(job: Job, command: str) -> Job:
    step = Step(calls=(ScriptedCall(tool="bash", arguments={"command": command}),))
    return replace(job, file=job.file.replacing(script=Script(parts=(Part(steps=(step,)),))))


def _guards_files(check: Check) -> bool:
    return (
        check.subject == "files"
        and check.severity == "critical"
        and not (check.about_the_end or check.selectors)
    )
