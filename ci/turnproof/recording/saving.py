"""Makes a script from saved evidence, rehearses it, and saves it in the scenario's file."""

import re
from pathlib import Path
from typing import Any

from turnproof.errors import UsageError
from turnproof.evidence.saved import attempts_of, read_trace
from turnproof.recording.rewriting import as_yaml, with_keys
from turnproof.recording.script import judge_script_of, script_of
from turnproof.redaction.redact import Redactor, map_scalars
from turnproof.runner.pool import rehearse
from turnproof.scenario.file import ScenarioFile
from turnproof.scenario.loading import BUILT_IN, load
from turnproof.scenario.sources import with_sources
from turnproof.settings import Settings


def recorded(file: ScenarioFile, evidence: Path, settings: Settings) -> dict[str, Any]:
    """The scenario's new keys, once they have passed a rehearsal."""
    passed = (k for k in attempts_of(file.name, evidence) if k.verdict and k.verdict.status == "passed")
    if not (saved := next(passed, None)) or not saved.verdict:
        raise UsageError(f"No attempt in {evidence} passed, and only one that did can be recorded.")
    file, trace = with_sources(file, settings), read_trace(saved.folder)
    scripts = {"script": script_of(trace, file)}
    if not file.scenario.judge_script and (judge := judge_script_of(trace)):
        scripts["judge_script"] = judge
    written = {key: script.model_dump() for key, script in scripts.items()}
    if (safe := _redacted(written, saved.secrets().with_trace(trace).redactor())) != written:
        raise UsageError(
            "The script would hold a secret, so nothing was saved. Name its field under `secrets.fields` and "
            f"record again, or mend this by hand:\n{as_yaml(safe)}"
        )
    result = rehearse(file.replacing(**scripts), saved.verdict.agent, settings)
    if result.verdict.status != "passed":
        why = result.explanation()
        raise UsageError(
            f"With new random values the recorded script does not pass, so nothing was saved.\n{why}"
        )
    return written


def _redacted(written: Any, redact: Redactor) -> Any:
    """Templates such as `{{ seen(…) }}` hold a pattern and not the secret, so they are not redacted."""

    def redacted(scalar: Any) -> Any:
        parts = re.split(r"(\{\{ .*? \}\})", str(scalar))
        if not any(map(redact.leaks, parts[::2])):
            return scalar
        parts[::2] = map(redact, parts[::2])
        return "".join(parts)

    return map_scalars(written, redacted)


def save(file: ScenarioFile, keys: dict[str, Any]) -> None:
    if file.path.is_relative_to(BUILT_IN):
        raise UsageError(f"{file.name} is built in. Give --print, or record for a scenario that extends it.")
    draft = file.path.with_name(f"_{file.path.name}.recorded")
    try:
        draft.write_text(with_keys(file, keys), encoding="utf-8")
        load(draft)
        draft.replace(file.path)
    except (OSError, UsageError) as error:
        raise UsageError(
            f"{file.path} is unchanged, since it cannot take the script. --print shows it.\n{error}"
        ) from None
    finally:
        draft.unlink(missing_ok=True)
