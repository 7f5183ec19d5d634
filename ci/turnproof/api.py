"""turnproof from Python: run a plan and get its verdicts, or write a check of your own."""

from turnproof.checks.check import Breach
from turnproof.checks.transcript import Call, Moment, Transcript
from turnproof.errors import UsageError
from turnproof.runner.invocation import Invocation, invoke
from turnproof.runner.options import Options
from turnproof.runner.plan import plan_share
from turnproof.runner.resume import share_to_run
from turnproof.settings import Settings
from turnproof.settings.loading import load_settings
from turnproof.verdict import Finding, Plan, Verdict

__all__ = [
    "Breach",
    "Call",
    "Finding",
    "Invocation",
    "Moment",
    "Options",
    "Plan",
    "Settings",
    "Transcript",
    "UsageError",
    "Verdict",
    "plan",
    "run",
]


def plan(options: Options, settings: Settings | None = None) -> Plan:
    """The attempts that `run` would make. Without `settings`, the project's are read."""
    return plan_share(options, settings or load_settings()).plan


def run(options: Options, settings: Settings | None = None) -> Invocation:
    """What `turnproof run` does, with nothing printed. It blocks, so call it from outside any event loop."""
    settings = settings or load_settings()
    return invoke(*share_to_run(options, settings), settings)
