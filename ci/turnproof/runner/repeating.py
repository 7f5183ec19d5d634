"""The `turnproof run` command that repeats an attempt."""

import os
import re
import shlex
from pathlib import Path

from turnproof.reports.explanation import axis_options, option
from turnproof.runner.options import Options
from turnproof.runner.plan import Job
from turnproof.scenario.loading import BUILT_IN

HIDDEN_URL = "URL"
_PLAIN_URL = re.compile(r"https?://[^/@?#]+(/(api|openai|anthropic|v\d{1,2}(beta)?))*/?")


def command_for(job: Job, options: Options) -> str:
    """For the folder that the invocation ran in."""
    planned = job.planned
    files = (file for file in options.contracts if planned.revision in (file, Path(file).stem))
    valued = {
        "--judge-model": options.judge_model if job.judge else None,
        "--base-url": _shown(options.base_url) if options.base_url and job.relayed_models else None,
        "--timeout": options.timeout and f"{options.timeout:g}",
    }
    flags = {
        "--fail-gate": options.fail_gate and job.file.scenario.gates,
        "--no-sandbox": options.no_sandbox,
        "--use-login": job.on_login,
    }
    words = ["turnproof", "run", _target(job), *axis_options(planned, next(files, None))]
    words += [word for name, value in valued.items() if value for word in option(name, value)]
    return shlex.join([*words, *(name for name, given in flags.items() if given)])


def may_hold_a_key(url: str) -> bool:
    """Gateways take keys in the query, before the host and in the path."""
    return not _PLAIN_URL.fullmatch(url.strip())


def _shown(url: str) -> str:
    return HIDDEN_URL if may_hold_a_key(url) else url


def _target(job: Job) -> str:
    if job.file.path == (BUILT_IN / f"{job.file.name}.yaml").resolve():
        return job.file.name
    path = os.path.relpath(job.file.path)
    # Without the dot, it would be taken for an option or for a built-in scenario.
    return f"./{path}" if path.startswith("-") or (BUILT_IN / path).exists() else path
