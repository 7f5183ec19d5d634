"""`--resume`: the options and the verdicts of an earlier invocation, for one that finishes its work."""

from contextlib import suppress
from dataclasses import fields, replace
from pathlib import Path
from typing import Literal

from turnproof.errors import UsageError
from turnproof.evidence.folder import evidence_root
from turnproof.records import Record
from turnproof.reports.baselines import read_baseline
from turnproof.reports.recovery import Earlier, to_resume
from turnproof.reports.report import differs
from turnproof.runner.options import Options
from turnproof.runner.plan import Share, plan_share
from turnproof.runner.repeating import may_hold_a_key
from turnproof.settings import Settings

OPTIONS_FILE = "options.json"


class SavedOptions(Record):
    """They are kept with the evidence. Artifacts are downloaded, and must not say where a key is sent."""

    format: Literal[1] = 1
    options: Options


def save_options(options: Options, evidence: Path) -> None:
    """A server's address that may hold a key is not saved, and the other options are of no use without it."""
    if options.base_url and may_hold_a_key(options.base_url):
        return
    kept = replace(options, out=Path(options.out).absolute(), baseline=None, resume=None)
    with suppress(OSError, ValueError):  # The attempts report a full disk.
        (evidence / OPTIONS_FILE).write_text(
            SavedOptions(options=kept).model_dump_json(warnings=False), encoding="utf-8"
        )


def share_to_run(options: Options, settings: Settings) -> tuple[Share, Options]:
    """What `run` is to do. With `resume`, the options that are not given are the earlier invocation's."""
    if not options.resume:
        if options.max_repeat and not options.baseline:
            raise UsageError("--max-repeat needs --baseline, which tells which cells are in doubt.")
        return plan_share(options, settings), options
    earlier = to_resume(Path(options.resume), options.out)
    if options.baseline and read_baseline(Path(options.baseline)) != earlier.report.baseline:
        raise UsageError("A resumed run keeps the baseline that it began with. Drop --baseline.")
    saved = _saved_options(earlier)
    given = {
        f.name: value for f in fields(Options) if (value := getattr(options, f.name)) != f.default and value
    }
    options = replace(replace(saved or options, **given), baseline=None)
    again = "" if saved else " Its options are not on this machine, so give them again."
    try:
        whole = plan_share(replace(options, shard=None, entry=None), settings)
    except UsageError as error:
        raise UsageError(f"{earlier.folder} cannot be resumed.{again} {error}") from None
    if why := differs(earlier.report.plan, whole.plan):
        raise UsageError(f"{earlier.folder} cannot be resumed, because its plan is another: {why}.{again}")
    shard = (share.index, share.of) if (share := earlier.report.shard) else None
    if options.shard not in (None, shard) or options.entry not in (None, shard and shard[0]):
        raise UsageError(f"{earlier.folder} holds another share of the plan. Drop --shard and --entry.")
    own = {(attempt.cell, attempt.repeat) for attempt in earlier.report.attempts}
    jobs = [job for job in whole.jobs if (job.planned.cell, job.planned.repeat) in own]
    return replace(whole, jobs=jobs, shard=shard, baseline=earlier.report.baseline, earlier=earlier), options


def _saved_options(earlier: Earlier) -> Options | None:
    try:
        file = evidence_root() / Path(earlier.report.invocation).name / OPTIONS_FILE
        return SavedOptions.model_validate_json(file.read_bytes()).options
    except OSError, ValueError:
        return None
