"""Fake commands: small scripts on the agent's PATH, which ask the runner for their answer.

So the agent can neither read the answers nor hide a call. With namespaces, they cover the real programs too.
"""

import asyncio
import os
import secrets
import shlex
import shutil
from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from turnproof.fakes import FakeAnswer, answer_for
from turnproof.loopback import listener
from turnproof.runner.plan import Job
from turnproof.runner.recorder import Recorder
from turnproof.sandbox import namespaces
from turnproof.sandbox.environment import bash
from turnproof.sandbox.factory import open_sandbox
from turnproof.sandbox.policy import FIRST_FOLDER, PATH_SCRIPT, Policy
from turnproof.sandbox.readable import machine
from turnproof.trace import ROOT, Emit, ToolCalled, ToolReturned
from turnproof.workspace.copying import write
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
# Claude Code 2.1 gives its shell no BASH_ENV. `env -i` leaves no variable, not even HOME.
_THE_MODELS = "[[ $TURNPROOF_IN_SHELL || $SHLVL -gt 1 || ! $HOME ]]"
# npm and a virtual environment put these before all else on PATH.
_PROJECTS_FOLDERS = ("node_modules/.bin", ".venv/bin", "venv/bin")
_USUAL_FOLDERS = tuple(f"{top}/{name}" for top in ("", "/usr", "/usr/local") for name in ("bin", "sbin"))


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
        changes: dict[str, Any] = {"readable": (*policy.readable, folder), "ports": (*policy.ports, port)}
        changes |= _install(folder, list(fakes), port, token, policy)
        return policy.model_copy(update=changes | {"first_on_path": folder})

    try:
        _replace_in_the_project(fakes, policy.workspace)
        for profile in (policy.home / name for name in _PROFILES if not (policy.home / name).is_symlink()):
            with profile.open("a") as file:
                file.write(_FIRST_ON_PATH)
        async with open_sandbox(faking(checks, workspace.scratch / "fakes-of-checks")) as sandbox:
            yield replace(workspace, sandbox=sandbox), faking(agents, workspace.scratch / "fakes")
    finally:
        server.close()


def uncovered(names: Iterable[str], job: Job) -> tuple[str, ...]:
    """The fakes whose real program a model could run with no trace. Landlock alone closes all but Git."""
    if job.planned.rehearsal or (job.confined and namespaces.available()):
        return ()
    runnable = (name for name in names if name == _SHARED or not job.confined)
    return tuple(name for name in runnable if _real_programs(name, job.agent.env))


def _replace_in_the_project(names: Iterable[str], workspace: Path) -> None:
    for name in names:
        script = f'#!/bin/sh\nexec "${FIRST_FOLDER}/{name}" "$@"\n'.encode()
        for path in (f"{folder}/{name}" for folder in _PROJECTS_FOLDERS):
            if os.path.lexists(workspace / path):
                with suppress(OSError):  # No link to a folder is followed.
                    write(workspace, path, script, 0o755)


def _install(folder: Path, names: Sequence[str], port: int, token: str, policy: Policy) -> dict[str, Any]:
    """Write the scripts, and return the changes to the policy that keep the real programs out of reach."""
    folder.mkdir(parents=True)
    (folder / PATH_SCRIPT).write_text(_FIRST_ON_PATH)
    path, covers, hidden = machine().path, [], list(policy.hidden)
    for name in names:
        prelude, programs = "", _real_programs(name, policy.env)
        if name == _SHARED and (real := shutil.which(name, path=path)):
            if policy.fixed_root:
                (aside := folder / ".real" / name).parent.mkdir()
                aside.touch()
                covers.append((Path(real), aside))
                real = str(aside)
            prelude = f'{_THE_MODELS} || exec {shlex.quote(real)} "$@"'
        script = _SCRIPT.format(bash=bash(path), prelude=prelude, port=port, token=token, name=name)
        (folder / name).write_text(script)
        (folder / name).chmod(0o755)
        covers += [(folder / name, program) for program in programs]
        hidden += [program for program in programs if name != _SHARED and not program.is_symlink()]
    return {"covers": tuple(covers)} if policy.fixed_root else {"hidden": tuple(hidden)}


def _real_programs(name: str, env: Mapping[str, str]) -> list[Path]:
    """The files and links of this name. A program of another name is left alone, since others need it."""
    path = os.pathsep.join([machine().path, env.get("PATH", ""), *_USUAL_FOLDERS])
    found = (
        Path(os.path.realpath(folder), name) for folder in path.split(os.pathsep) if folder.startswith("/")
    )
    entries = {entry for entry in found if os.path.isfile(entry)}  # noqa: PTH113
    return sorted(entries | {real for real in map(Path.resolve, entries) if real.name == name})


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
