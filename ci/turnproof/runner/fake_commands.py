"""Fake commands: small scripts on the agent's PATH, which ask the runner for their answer.

So the agent can neither read the answers nor hide a call.
"""

import asyncio
import os
import secrets
import shlex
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
from turnproof.sandbox.policy import PATH_SCRIPT, Policy
from turnproof.sandbox.readable import machine
from turnproof.trace import ROOT, ToolCalled, ToolReturned
from turnproof.workspace.prepare import Workspace

Fakes = Mapping[str, Sequence[FakeAnswer]]

LONGEST_ARGUMENT = 2**20
# A NUL ends each field, in both directions. With -p, bash reads no start-up file.
_SCRIPT = """#!{bash} -p
{{ exec 3<>/dev/tcp/127.0.0.1/{port}; }} 2>/dev/null &&
  printf '%s\\0' {token} {name} "$#" "$@" >&3 &&
  {{ IFS= read -rd '' code && IFS= read -rd '' out && IFS= read -rd '' err; }} <&3 ||
  {{ echo "The fake {name} cannot reach turnproof." >&2; exit 125; }}
printf %s "$out"
printf %s "$err" >&2
exit "$code"
"""
_PROFILES = (".profile", ".zprofile")


@asynccontextmanager
async def with_fakes(workspace: Workspace, fakes: Fakes, recorder: Recorder) -> AsyncIterator[Workspace]:
    """The workspace with a sandbox that has these commands, and cannot run the real ones."""
    if not fakes:
        yield workspace
        return
    policy, folder, token = workspace.sandbox.policy, workspace.scratch / "fakes", secrets.token_hex(8)
    opened = listener()
    port = opened.getsockname()[1]
    serve = partial(_serve, fakes, token, recorder)
    server = await asyncio.start_server(serve, sock=opened, limit=LONGEST_ARGUMENT)
    try:
        _install(folder, policy, list(fakes), port, token)
        faking = {
            "first_on_path": folder,
            "readable": (*policy.readable, folder),
            "hidden": (*policy.hidden, *(real for name in fakes for real in _real_programs(name))),
            "ports": (*policy.ports, port),
        }
        async with open_sandbox(policy.model_copy(update=faking)) as sandbox:
            yield replace(workspace, sandbox=sandbox)
    finally:
        server.close()


def _install(folder: Path, policy: Policy, names: Sequence[str], port: int, token: str) -> None:
    folder.mkdir(parents=True)
    for name in names:
        (folder / name).write_text(
            _SCRIPT.format(bash=bash(machine().path), port=port, token=token, name=name)
        )
        (folder / name).chmod(0o755)
    quoted = shlex.quote(str(folder))
    first = f'case "$PATH" in {quoted}:*) ;; *) export PATH={quoted}:"$PATH" ;; esac\n'
    (folder / PATH_SCRIPT).write_text(first)
    for profile in (policy.home / name for name in _PROFILES):  # for login shells other than bash
        if not profile.is_symlink():
            with profile.open("a") as file:
                file.write(f"\n{first}")


def _real_programs(name: str) -> Iterator[Path]:
    """A link to a program of another name, such as busybox, is left alone: other commands need that too."""
    for folder in {*machine().path.split(os.pathsep), *os.defpath.split(os.pathsep), "/usr/local/bin"}:
        if (real := Path(folder, name).resolve()).is_file() and real.name.startswith(name):
            yield real


async def _serve(
    fakes: Fakes, token: str, recorder: Recorder, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
) -> None:
    async def field() -> str:
        return (await reader.readuntil(b"\0"))[:-1].decode(errors="replace")

    with suppress(EOFError, asyncio.LimitOverrunError, ValueError, OSError):
        if await field() == token and (name := await field()) in fakes:
            argv = [await field() for _ in range(int(await field()))]
            answer = answer_for(name, " ".join(argv), fakes[name])
            if not recorder.is_checking:
                _trace(name, argv, answer, recorder)
            writer.write(f"{answer.exit}\0{answer.stdout}\0{answer.stderr}\0".encode(errors="replace"))
    writer.close()


def _trace(name: str, argv: list[str], answer: FakeAnswer, recorder: Recorder) -> None:
    call, arguments = f"fake_{secrets.token_hex(6)}", {"args": " ".join(argv), "argv": argv}
    recorder.add(ToolCalled(thread=ROOT, call=call, tool=name, native=name, arguments=arguments, fake=True))
    recorder.add(
        ToolReturned(thread=ROOT, call=call, ok=not answer.exit, output=answer.stdout + answer.stderr)
    )
