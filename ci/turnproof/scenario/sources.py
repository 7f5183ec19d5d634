"""Fetches the texts that a scenario takes from files and commands, once for each invocation."""

import subprocess

from turnproof.scenario.binding import Verbatim
from turnproof.scenario.document import MAX_BYTES, Document, Location, read_text
from turnproof.scenario.loading import ScenarioFile
from turnproof.scenario.schema import Source
from turnproof.text import clip

COMMAND_SECONDS = 120


def with_sources(file: ScenarioFile) -> ScenarioFile:
    def text(location: Location, written: str | Source | None) -> str | None:
        if not isinstance(written, Source):
            return written
        found = (
            read_text(written.file)
            if written.file
            else _output(file.document, location, str(written.command))
        )
        if not found.strip():
            raise file.document.refusal(location, "this gave no text.")
        return Verbatim(found.rstrip("\n"))

    scenario = file.scenario
    return file.but(
        goal=text(("goal",), scenario.goal),
        prompt=text(("prompt",), scenario.prompt),
        values={name: text(("values", name), value) for name, value in scenario.values.items()},
    )


def _output(document: Document, location: Location, command: str) -> str:
    try:
        done = subprocess.run(
            ["bash", "-c", command],
            cwd=document.place(location).file.parent,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=COMMAND_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise document.refusal(location, f"the command took over {COMMAND_SECONDS} s.") from None
    if done.returncode:
        raise document.refusal(location, f"the command exited {done.returncode}: {clip(done.stderr, 2000)}")
    if len(done.stdout) > MAX_BYTES:
        raise document.refusal(location, f"the command printed over the limit of {MAX_BYTES // 1024} KiB.")
    return done.stdout
