"""Makes a script from saved evidence, rehearses it, and saves it in the scenario's file."""

import re
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from turnproof.errors import UsageError
from turnproof.evidence.saved import SavedAttempt, attempts_of, read_trace
from turnproof.models.names import SCRIPTED
from turnproof.models.script import Step
from turnproof.recording.rewriting import as_yaml, with_keys
from turnproof.recording.script import judge_script_of, script_of
from turnproof.redaction.assignments import named_in
from turnproof.redaction.collect import Secrets
from turnproof.redaction.redact import Redactor, map_scalars
from turnproof.runner.arms import arms_for
from turnproof.runner.options import Options
from turnproof.runner.plan import jobs_for
from turnproof.runner.pool import run_one
from turnproof.scenario.file import ScenarioFile
from turnproof.scenario.labels import alike, steps_by_label
from turnproof.scenario.loading import BUILT_IN, load
from turnproof.scenario.sources import with_sources
from turnproof.settings import MatrixEntry, Settings
from turnproof.text import clip
from turnproof.verdict import Verdict


def recorded(file: ScenarioFile, evidence: Path, settings: Settings) -> dict[str, Any]:
    """The scenario's new keys, once they have passed a rehearsal. Each case needs a passing attempt."""
    attempts = [(saved, saved.verdict) for saved in attempts_of(file.name, evidence) if saved.verdict]
    by_case = {}
    for one in with_sources(file, settings).each_case():
        own = (pair for pair in attempts if not one.case or pair[1].case == one.case_name)
        if not (passed := next((pair for pair in own if pair[1].status == "passed"), None)):
            which = f" of the case {one.case_name}" if one.case else ""
            raise UsageError(
                f"No attempt{which} in {evidence} passed, and only one that did can be recorded."
            )
        by_case[one.case_name] = _recorded(one, *passed, settings)
    keys = dict.fromkeys(key for written in by_case.values() for key in written)
    return {key: _joined({case: own[key] for case, own in by_case.items() if key in own}) for key in keys}


def _joined(scripts: dict[str | None, list[Any]]) -> list[Any]:
    """One script for all cases. Those that did the same share their parts."""
    distinct = {repr(script): script for script in scripts.values()}.values()
    if len(distinct) == 1:
        return next(iter(distinct))
    return [
        {"case": {"name": [case for case, own in scripts.items() if own == script]}} | part
        for script in distinct
        for part in (script if any("steps" in item for item in script) else [{"steps": script}])
    ]


def _recorded(
    file: ScenarioFile, saved: SavedAttempt, verdict: Verdict, settings: Settings
) -> dict[str, Any]:
    trace = read_trace(saved.folder)
    scripts = {"script": script_of(trace, file)}
    if not file.scenario.judge_script and (judge := judge_script_of(trace)):
        scripts["judge_script"] = judge
    written = {key: script.model_dump() for key, script in scripts.items()}
    known, authored = saved.secrets().with_trace(trace), str(file.whole.data)
    named = {value for value in named_in(trace) if value not in authored}
    if (safe := _redacted(written, (known | Secrets.of_values(named)).redactor())) != written:
        raise UsageError(
            "The script would hold a secret, so nothing was saved. Name its field under `secrets.fields` and "
            f"record again, or mend this by hand:\n{as_yaml(safe)}"
        )
    entry = MatrixEntry(agents=(verdict.agent,), models=(SCRIPTED,))
    arms = arms_for([verdict.arm] if verdict.arm and not verdict.revision else [], (), settings)
    job = next(jobs_for([file.replacing(**scripts)], entry, Options(), settings, arms))
    if (result := run_one(job, Options(), settings)).verdict.status != "passed":
        why = result.explanation()
        raise UsageError(
            f"With new random values the recorded script does not pass, so nothing was saved.\n{why}\n\n"
            f"Here it is, to mend by hand:\n{as_yaml(written)}"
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


def doubts(file: ScenarioFile, saved: ScenarioFile) -> Iterator[str]:
    """A label counts a tool's steps, so it may name another step once there are more or fewer of them."""
    before, after = (
        steps_by_label(one.scenario.script) if one.scenario.script else {} for one in (file, saved)
    )
    for kind, variants in (("mutant", file.scenario.mutants), ("variant", file.scenario.variants)):
        for name, variant in variants.items():
            for label in sorted(variant.labels):
                if (now := alike(label, after)) != alike(label, before):
                    yield f"The {kind} {name} changes the step {label}. Is that still the right one?"
                    yield from (f"  {other}: {_in_brief(after[other])}" for other in now)


def _in_brief(step: Step) -> str:
    arguments = step.calls[0].arguments.values() if step.calls else [step.say]
    return clip(" ".join(" ".join(map(str, arguments)).split()), 80)


def save(file: ScenarioFile, keys: dict[str, Any]) -> None:
    if file.path.is_relative_to(BUILT_IN):
        raise UsageError(f"{file.name} is built in. Give --print, or record for a scenario that extends it.")
    draft = file.path.with_name(f"_{file.path.name}.recorded")
    try:
        draft.write_text(with_keys(file, keys), encoding="utf-8")
        load(draft).each_case()
        shutil.copymode(file.path, draft)
        draft.replace(file.path)
    except (OSError, UsageError) as error:
        why = str(error).replace(draft.name, file.path.name)
        raise UsageError(
            f"{file.path} is unchanged, since it cannot take the script. --print shows it.\n{why}"
        ) from None
    finally:
        draft.unlink(missing_ok=True)
