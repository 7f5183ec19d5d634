"""Tells a run of tests from other shell calls, and whether it failed."""

import re
from dataclasses import replace

from turnproof.checks.needs import CannotTell
from turnproof.checks.shell import Command
from turnproof.checks.simple_commands import simple_commands
from turnproof.checks.transcript import Call, Moment, Transcript
from turnproof.trace import ModelRequested

_RUNNERS = frozenset({
    *("pytest", "py.test", "unittest", "nose2", "nosetests", "doctest", "behave", "tox", "nox", "jest"),
    *("vitest", "mocha", "ava", "tap", "jasmine", "karma", "rspec", "cucumber", "phpunit", "pest"),
    *("ctest", "bats", "prove", "gotestsum", "ginkgo", "busted"),
})  # fmt: skip
_WITH_TASKS = frozenset({
    *("npm", "pnpm", "yarn", "bun", "deno", "turbo", "nx", "lerna", "ng", "make", "just", "mise"),
    *("task", "rake", "mvn", "mvnw", "gradle", "gradlew", "sbt", "bazel", "bazelisk", "composer"),
    *("hatch", "pdm", "poe", "rails", "xcodebuild", "meson", "ninja", "invoke", "moon", "pixi"),
})  # fmt: skip
_WITH_A_TEST_COMMAND = frozenset({
    *("go", "cargo", "dotnet", "swift", "mix", "dart", "flutter", "zig", "stack", "cabal", "lein"),
    *("dune", "forge", "playwright", "cypress", "manage.py", "artisan", "django", "django-admin"),
})  # fmt: skip
_INTERPRETERS = frozenset(
    {"python", "node", "tsx", "ts-node", "bash", "sh", "zsh", "ruby", "php", "perl", "bun"}
)
_CONTAINERS = frozenset({"docker", "podman", "docker-compose", "kubectl", "ssh", "nix", "devbox", "conda"})
_SUITES = {
    "make": "check",
    "mvn": "verify",
    "mvnw": "verify",
    "gradle": "check",
    "gradlew": "check",
    "npm": "t",
}
_NAMES_TESTS = re.compile(r"(?<![a-z])(run|unit|self|smoke)?(tests?|specs?|e2e)(?![a-z])|[a-z]Tests?\b")
_NO_RUN = re.compile(r"--(version|help|collect-only|co|list|listTests|no-run|dry-run)|-h")
_OTHER_TASKS = re.compile(
    r"(install|add|remove|i|ci|view|ls|why|tasks)$|(.*:)?(lint|build|fmt|format|typecheck|type)\b"
)
# A command that runs tests has one of these. Looking for them first saves most of the work.
_HINT = re.compile(
    r"[Tt]est|spec|e2e|check|verify|assert|npm t\b|"
    + "|".join(name for name in _RUNNERS if "test" not in name)
)

_START = r"(?m)^(?:\[[\w:. -]+\] |[\w@/:.-]+: )?[ \t]*"  # Task runners put a name before each line.
_FAILED = re.compile(
    rf"{_START}(?:--- FAIL: |FAIL\b(?!:? *0\b)|FAILED[ (]|ERROR \S+\.py|not ok \d|test result: FAILED"
    r"|[#\u2139] fail [1-9]|FAILURES!|Failed! +- Failed|DONE \d+ tests.* failures?"
    r"|(?:=+ |Tests?:? +|Test (?:Suites|Files):? +)?(?:\d+ \w+(?:,| \|) )*[1-9]\d* (?:failed|failing|fail)\b"
    r"|(?:=+ )?(?:\d+ \w+, )*[1-9]\d* errors? in [\d.]+s"
    r'|npm ERR! Test failed|error: script "test\S*" exited|make.{0,8} \*\*\* \[.*test.*\] Error'
    r"|(?:=+ )?no tests ran in |NO TESTS RAN|No tests found, exiting"
    r"|No module named '?pytest|pytest: (?:command )?not found"
    r"|\d+ (?:examples?|tests?|runs), .*\b[1-9]\d* failures?"
    r"|(?:\[\w+\] )?Tests run: \d+, .*(?:Failures|Errors): [1-9])"
)
_PASSED = re.compile(
    rf"{_START}(?:ok[ \t]+\S+[ \t]+(?:[\d.]+s|\(cached\))|--- PASS: |test result: ok|Ran \d+ tests? "
    r"|[#\u2139] pass [1-9]|(?:=+ |Tests?:? +)?\d+ (?:passed|passing|pass)\b"
    r"|\d+ (?:examples?|tests?), 0 failures|DONE \d+ tests)"
)
_SUMS_UP_FAILURES = re.compile(
    rf"{_START}(?:--- FAIL: |(?:=+ |Tests?:? +)?\d+ failed(?:, \d+ passed| in \d))"
)
_COLOURS = re.compile(r"\x1b\[[\d;]*m")
_NEVER_RAN = re.compile(
    r"<tool_use_error>|The user doesn't want|Permission (to use|for this)|exec_command failed|failed to parse"
    r"|\w+:\w+ hook|This command requires approval"
)
_ONLY_SHOWS = frozenset({"echo", "printf", "cd", "gh", "curl", "export", "true", "set"})
_JOB = re.compile(r"Command .{0,200}background.{0,12}ID: (\w+)")  # as Claude Code answers at once
_JOBS_EXIT = re.compile(r"<exit_code>(-?\d+)|exit code (-?\d+)\)?</summary>")
LINE_NUMBER = re.compile(r"^ *\d+[\t→]", re.MULTILINE)  # as a read tool puts before each line
ENDS = 8_000  # characters of each end of an output that are looked at


class Tests:
    """`own` matches the command lines that run a project's tests in some way of its own."""

    def __init__(self, own: str | None) -> None:
        self._own = own

    def are_run_by(self, call: Call) -> bool:
        """By its command, or else by a test runner's summary in the output of something that runs code."""
        if call.tool != "bash" or (not call.ok and _NEVER_RAN.match(call.output or "")):
            return False
        if self.is_own(call):
            return True
        if _HINT.search(call.command) and any(
            runs_tests(one.command, one.input) for one in simple_commands(call.command)
        ):
            return True
        commands = (simple.command for simple in simple_commands(call.command))
        if not any(command.runs_code and command.program not in _ONLY_SHOWS for command in commands):
            return False
        output = _ends_of(call)
        return bool(_PASSED.search(output) or _SUMS_UP_FAILURES.search(output))

    def failure_of(self, call: Call) -> str | None:
        """What shows that a run failed: a line of its output, or else an exit status that is the runner's."""
        output = _ends_of(call)
        if found := _FAILED.search(output):
            return output[found.start() :].lstrip().partition("\n")[0]
        if call.ok or call.output is None or _PASSED.search(output):
            return None
        last = simple_commands(call.command)[-1:]
        is_last = any(runs_tests(one.command, one.input) for one in last)
        return "it exited with an error" if is_last or self.is_own(call) else None

    def is_own(self, call: Call) -> bool:
        return bool(self._own and re.search(self._own, call.command))


def with_its_result(run: Call, transcript: Transcript, until: Moment) -> Call:
    """A run in the background ends in the later calls and notices that name its id. Raises CannotTell."""
    if not (job := _JOB.match(run.output or "")):
        return run
    told: list[str] = []
    for moment in (moment for moment in transcript.moments if run.index < moment.index < until.index):
        if isinstance(moment, Call) and job[1] in str(moment.arguments):
            told.append(LINE_NUMBER.sub("", moment.output or ""))
        elif isinstance(request := moment.event, ModelRequested):
            told += [text for text in (*request.prompts, *request.results) if f">{job[1]}<" in text]
    ended = replace(run, output="\n".join(told))
    output = _ends_of(ended)
    if code := _JOBS_EXIT.search(output):
        return replace(ended, ok=int(code[1] or code[2]) == 0)
    if _FAILED.search(output) or _PASSED.search(output):
        return ended
    raise CannotTell("the last tests ran in the background", advice="The agent never fetched their result.")


def _ends_of(call: Call) -> str:
    output = call.output or ""
    return _COLOURS.sub("", output if len(output) < 2 * ENDS else f"{output[:ENDS]}\n{output[-ENDS:]}")


def runs_tests(command: Command, script: str = "") -> bool:
    """`script` is what it is given on its standard input."""
    program, arguments = command.program, command.arguments
    words = [word for word in arguments if not word.startswith("-")]
    if any(map(_NO_RUN.fullmatch, arguments)) or "-v" in command.launcher[:2]:
        return False
    if list(arguments[:2]) == ["exec", "--"] and arguments[2:]:  # as a version manager starts a program
        return runs_tests(Command.of(arguments[2:]), script)
    if program in _RUNNERS:
        return program not in ("tox", "nox") or not words or not all(map(_OTHER_TASKS.match, words))
    if program in _WITH_A_TEST_COMMAND:
        first = next((word for word in words if not word.startswith("+")), "")
        return first in ("test", "nextest", "runtest") or (program, first) == ("cypress", "run")
    if program in _WITH_TASKS:
        if any(map(_OTHER_TASKS.match, words[:1])) and program in ("npm", "pnpm", "yarn", "bun", "mise"):
            return False
        tasks = (word for word in words if "/" not in word and not _OTHER_TASKS.match(word))
        return any(_NAMES_TESTS.search(task) or task in (*_RUNNERS, _SUITES.get(program)) for task in tasks)
    if program in _CONTAINERS:
        inner = (simple_commands(" ".join(arguments[at:])) for at in range(1, min(len(arguments), 12)))
        return any(
            runs_tests(one[0].command) for one in inner if one and one[0].command.program not in _CONTAINERS
        )
    if program in _INTERPRETERS:
        if "--test" in arguments or script or {"-c", "-e"} & set(arguments[:2]):
            return "--test" in arguments or "assert" in script + " ".join(arguments)
        return bool(words) and runs_tests(Command(words[:1], words[0].rpartition("/")[2], words[1:]))
    is_a_script = "." in program or command.launcher[-1].startswith(("./", "bin/", "script"))
    return is_a_script and "=" not in command.launcher[-1] and bool(_NAMES_TESTS.search(program))
