"""Fetches the texts that a scenario takes from files and commands, once for each invocation."""

import subprocess
from typing import Any

from turnproof.documents import MAX_BYTES, Document, Location, read_text
from turnproof.redaction.collect import Secrets
from turnproof.scenario.file import ScenarioFile
from turnproof.scenario.schema import Source
from turnproof.scenario.templates import Verbatim
from turnproof.settings import Settings
from turnproof.text import clip

COMMAND_SECONDS = 120


def with_sources(file: ScenarioFile, settings: Settings) -> ScenarioFile:
    def text(location: Location, origin: dict[str, Any]) -> Verbatim:
        source = Source.model_validate(origin)
        found = (
            read_text(source.file)
            if source.file
            else _output(file.document, location, str(source.command), settings)
        )
        if not found.strip():
            raise file.document.refusal(location, "this gave no text.")
        return Verbatim(found.rstrip("\n"))

    data = file.whole.data
    written = data.get("values", {})
    if not (file.has_unread_sources or any(isinstance(own, dict) for own in written.values())):
        return file
    keys = {key: text((key,), own) for key in ("goal", "prompt") if isinstance(own := data.get(key), dict)}
    values = {name: text(("values", name), own) for name, own in written.items() if isinstance(own, dict)}
    return file.with_texts(keys, values)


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
