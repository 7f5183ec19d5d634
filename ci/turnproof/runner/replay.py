"""Uses kept evidence again: to grade it anew, or to make a script of it."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from turnproof.errors import UsageError
from turnproof.evidence.artifacts import VERDICT, with_claims
from turnproof.evidence.kept import attempts_of, read_trace
from turnproof.publishing import publishable
from turnproof.redaction import Redactor
from turnproof.runner.grading import grade
from turnproof.runner.pool import rehearse
from turnproof.runner.scripting import judge_script_of, script_of
from turnproof.scenario.loading import BUILT_IN, ScenarioFile, load
from turnproof.scenario.rewriting import as_yaml, with_keys
from turnproof.settings import Settings
from turnproof.verdict import Planned, Verdict


def regraded(file: ScenarioFile, evidence: Path) -> Iterator[Verdict]:
    """Each verdict is redacted."""
    for kept in attempts_of(file.name, evidence):
        earlier = kept.verdict or Planned(scenario=file.name, agent="unknown", model="unknown")
        planned = Planned.model_validate(dict(earlier) | {"scenario": file.name})
        trace = read_trace(kept.folder)
        verdict = grade(planned, file, trace).model_copy(update={"evidence_dir": str(kept.folder)})
        yield publishable(verdict, with_claims(kept.redactor(), trace), VERDICT)


def recorded(file: ScenarioFile, evidence: Path, settings: Settings) -> dict[str, Any]:
    """The scenario's new keys, once they have passed a rehearsal."""
    passed = (k for k in attempts_of(file.name, evidence) if k.verdict and k.verdict.status == "passed")
    if not (kept := next(passed, None)) or not kept.verdict:
        raise UsageError(f"No attempt in {evidence} passed, and only one that did can be recorded.")
    trace = read_trace(kept.folder)
    scripts = {"script": script_of(trace, file.scenario)}
    if not file.scenario.judge_script and (judge := judge_script_of(trace)):
        scripts["judge_script"] = judge
    written = {key: script.model_dump() for key, script in scripts.items()}
    if (safe := _redacted(written, with_claims(kept.redactor(), trace))) != written:
        raise UsageError(
            "The script would hold a secret, so nothing was saved. Name its field under `secrets.fields` and "
            f"record again, or mend this by hand:\n{as_yaml(safe)}"
        )
    finished = rehearse(file.but(**scripts), kept.verdict.agent, settings)
    if finished.verdict.status != "passed":
        why = finished.explanation()
        raise UsageError(
            f"With new random values the recorded script does not pass, so nothing was saved.\n{why}"
        )
    return written


def _redacted(written: Any, redact: Redactor) -> Any:
    """A look-up only describes a value, and so is left alone."""
    match written:
        case dict():
            return {_redacted(key, redact): _redacted(part, redact) for key, part in written.items()}
        case list() | tuple():
            return type(written)(_redacted(part, redact) for part in written)
    parts = re.split(r"(\{\{ .*? \}\})", str(written))
    if not any(map(redact.leaks, parts[::2])):
        return written
    parts[::2] = map(redact, parts[::2])
    return "".join(parts)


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
