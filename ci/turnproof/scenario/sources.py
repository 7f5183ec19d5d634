"""Fetches the texts that a scenario takes from files and commands, once for each invocation."""

import subprocess

from turnproof.documents import MAX_BYTES, Document, Location, read_text
from turnproof.redaction.collect import Secrets
from turnproof.scenario.file import ScenarioFile
from turnproof.scenario.schema import Source
from turnproof.scenario.templates import Verbatim
from turnproof.settings import Settings
from turnproof.text import clip

COMMAND_SECONDS = 120


def with_sources(file: ScenarioFile, settings: Settings) -> ScenarioFile:
    def text(location: Location, source: Source) -> Verbatim:
        found = (
            read_text(source.file)
            if source.file
            else _output(file.document, location, str(source.command), settings)
        )
        if not found.strip():
            raise file.document.refusal(location, "this gave no text.")
        return Verbatim(found.rstrip("\n"))

    if not file.has_unread_sources:
        return file
    scenario = file.scenario
    keys = {
        key: text((key,), own)
        for key in ("goal", "prompt")
        if isinstance(own := getattr(scenario, key), Source)
    }
    values = {
        name: text(("values", name), own) for name, own in scenario.values.items() if isinstance(own, Source)
    }
    return file.replacing(**keys, values=scenario.values | values).sampled()


def _output(document: Document, location: Location, command: str, settings: Settings) -> str:
    try:
        done = subprocess.run(
            ["bash", "-c", command],
            cwd=document.place(location).file.parent,
            env=Secrets.of_vendors(settings.all_vendors.values()).without_provider_keys(),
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
