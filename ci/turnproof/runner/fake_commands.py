"""Fake commands: small scripts on the agent's PATH, which ask the runner for their answer.

So the agent can neither read the answers nor hide a call.
"""

import asyncio
import os
import secrets
import shlex
import shutil
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from turnproof.fakes import FakeAnswer, answer_for
from turnproof.loopback import listener
from turnproof.runner.recorder import Recorder
from turnproof.sandbox.environment import bash
from turnproof.sandbox.factory import open_sandbox
from turnproof.sandbox.policy import FIRST_FOLDER, PATH_SCRIPT, Policy
from turnproof.sandbox.readable import machine
from turnproof.trace import ROOT, Emit, ToolCalled, ToolReturned
from turnproof.workspace.prepare import Workspace

Fakes = Mapping[str, Sequence[FakeAnswer]]

LONGEST_ARGUMENT = 2**20
# A NUL ends each field, in both directions. With -p, bash reads no start-up file.
_SCRIPT = """#!{bash} -p
{prelude}
{{ exec 3<>/dev/tcp/127.0.0.1/{port}; }} 2>/dev/null &&
  printf '%s\\0' {token} {name} "$#" "$@" >&3 &&
  {{ IFS= read -rd '' code && IFS= read -rd '' out && IFS= read -rd '' err; }} <&3 ||
  {{ echo "The fake {name} cannot reach turnproof." >&2; exit 125; }}
printf %s "$out"
printf %s "$err" >&2
exit "$code"
"""
_FIRST_ON_PATH = f"""
export TURNPROOF_IN_SHELL=1
case "$PATH" in "${FIRST_FOLDER}":*) ;; *) export PATH="${FIRST_FOLDER}:$PATH" ;; esac
"""
_PROFILES = (".profile", ".zprofile")  # for login shells other than bash
# Agents run this one by themselves, with no shell. Those runs are not the model's, and get the real program.
_SHARED = "git"
_IN_A_SHELL = "[[ $TURNPROOF_IN_SHELL || $SHLVL -gt 1 ]]"  # Claude Code 2.1 gives its shell no BASH_ENV.


@asynccontextmanager
async def with_fakes(
    workspace: Workspace, fakes: Fakes, recorder: Recorder
) -> AsyncIterator[tuple[Workspace, Policy]]:
    """The workspace for the checks, and the policy for the agent. Only the agent's runs are traced."""
    policy = workspace.sandbox.policy
    if not fakes:
        yield workspace, policy
        return
    opened, agents, checks = listener(), secrets.token_hex(8), secrets.token_hex(8)
    port = opened.getsockname()[1]
    serve = partial(_serve, fakes, {agents: recorder.add, checks: lambda event: None})
    server = await asyncio.start_server(serve, sock=opened, limit=LONGEST_ARGUMENT)

    def faking(token: str, folder: Path) -> Policy:
        _install(folder, list(fakes), port, token)
        real = (program for name in fakes if name != _SHARED for program in _real_programs(name))
        changes = {"readable": (*policy.readable, folder), "hidden": (*policy.hidden, *real)}
        return policy.model_copy(update=changes | {"first_on_path": folder, "ports": (*policy.ports, port)})

    try:
        for profile in (policy.home / name for name in _PROFILES if not (policy.home / name).is_symlink()):
            with profile.open("a") as file:
                file.write(_FIRST_ON_PATH)
        async with open_sandbox(faking(checks, workspace.scratch / "fakes-of-checks")) as sandbox:
            yield replace(workspace, sandbox=sandbox), faking(agents, workspace.scratch / "fakes")
    finally:
        server.close()


def _install(folder: Path, names: Sequence[str], port: int, token: str) -> None:
    folder.mkdir(parents=True)
    (folder / PATH_SCRIPT).write_text(_FIRST_ON_PATH)
    path = machine().path
    for name in names:
        real = name == _SHARED and shutil.which(name, path=path)
        prelude = f'{_IN_A_SHELL} || exec {shlex.quote(real)} "$@"' if real else ""
        script = _SCRIPT.format(bash=bash(path), prelude=prelude, port=port, token=token, name=name)
        (folder / name).write_text(script)
        (folder / name).chmod(0o755)


def _real_programs(name: str) -> Iterator[Path]:
    """A link to a program of another name is left alone, since other commands need that program too."""
    for folder in {*machine().path.split(os.pathsep), *os.defpath.split(os.pathsep), "/usr/local/bin"}:
        if (real := Path(folder, name).resolve()).is_file() and real.name == name:
            yield real


async def _serve(
    fakes: Fakes, emits: Mapping[str, Emit], reader: asyncio.StreamReader, writer: asyncio.StreamWriter
) -> None:
    async def field() -> str:
        return (await reader.readuntil(b"\0"))[:-1].decode(errors="replace")

    with suppress(EOFError, asyncio.LimitOverrunError, ValueError, OSError):
        if (emit := emits.get(await field())) and (name := await field()) in fakes:
            argv = [await field() for _ in range(int(await field()))]
            answer = answer_for(name, " ".join(argv), fakes[name])
            _trace(name, argv, answer, emit)
            writer.write(f"{answer.exit}\0{answer.stdout}\0{answer.stderr}\0".encode(errors="replace"))
    writer.close()


def _trace(name: str, argv: list[str], answer: FakeAnswer, emit: Emit) -> None:
    call, arguments = f"fake_{secrets.token_hex(6)}", {"args": " ".join(argv), "argv": argv}
    emit(ToolCalled(thread=ROOT, call=call, tool=name, native=name, arguments=arguments, fake=True))
    emit(ToolReturned(thread=ROOT, call=call, ok=not answer.exit, output=answer.stdout + answer.stderr))
