"""The judge of `turnproof check`. It is the only way by which anything of a trace leaves the machine."""

import asyncio
from collections.abc import Mapping
from contextlib import aclosing

from turnproof.checks.grading import Rules
from turnproof.checks.needs import CannotTell, Rating
from turnproof.checks.transcript import Transcript
from turnproof.errors import Fault, UsageError
from turnproof.models.endpoint import Endpoint
from turnproof.models.names import SCRIPTED
from turnproof.models.providers import Providers, vendors_for
from turnproof.models.script import Script
from turnproof.redaction.redact import Redactor
from turnproof.runner.budget import Budget
from turnproof.runner.options import Options
from turnproof.runner.rating import ratings
from turnproof.runner.signals import Signals
from turnproof.settings import Settings, Vendor
from turnproof.trace import Event, Faulted, ModelRequested, ModelResponded, Trace


class Judge:
    """Rates traces by their `judged` checks, if `options` name a model."""

    def __init__(self, options: Options, settings: Settings, script: Script | None, signals: Signals) -> None:
        self.model = options.judge_model
        if self.model == SCRIPTED and script is None:
            raise UsageError("The scripted judge plays a `judge_script`. Write one, or name a real model.")
        real = [self.model] if self.model and self.model != SCRIPTED else []
        self.vendors: Mapping[str, Vendor] = vendors_for(real, options.base_url, settings)
        self._budget = Budget(real, self.vendors, options, settings)
        self._providers = Providers(self.vendors)
        self._script = script if self.model == SCRIPTED else None
        self._signals = signals
        self._loop = asyncio.Runner()

    def close(self) -> None:
        self._loop.close()

    def is_asked_by(self, rules: Rules) -> bool:
        needs = (need for check in rules.checks.values() for need in check.needs)
        return bool(self.model) and any(isinstance(need, Rating) for need in needs)

    def rated(self, trace: Trace, rules: Rules, redactor: Redactor) -> Trace:
        """With the ratings that it lacks, or else with the fault that prevented them."""
        transcript = Transcript(trace, rules.results)
        lacking = [
            (check.turn, need)
            for name, check in rules.checks.items()
            for need in check.needs
            if isinstance(need, Rating)
            and name not in rules.undecidable
            and _lacks(need, check.scope(transcript))
        ]
        try:
            added: list[Event] = (
                list(self._loop.run(self._rate(lacking, transcript, redactor))) if lacking else []
            )
        except Fault as fault:
            added = [Faulted(cause=fault.cause, message=str(fault))]
        except asyncio.CancelledError:
            added = [Faulted(cause="interrupted", message="A signal stopped the judge.")]
        return [*trace, *(event.model_copy(update={"at": trace[-1].at}) for event in added)]

    async def _rate(
        self, needs: list[tuple[int | None, Rating]], transcript: Transcript, redactor: Redactor
    ) -> Trace:
        async def before(_: ModelRequested) -> None:
            self._budget.require_unspent()

        task, loop = asyncio.current_task(), asyncio.get_running_loop()
        assert task and self.model
        with self._signals.calling(lambda: loop.call_soon_threadsafe(task.cancel)):
            async with aclosing(self._providers), Endpoint(self._charge, before=before) as endpoint:
                judge = endpoint.route(self._script or self._providers.get(self.model), role="judge")
                return await ratings(needs, transcript, endpoint, judge, redactor)

    def _charge(self, event: Event) -> None:
        if isinstance(event, ModelResponded) and self.model and not self._script:
            self._budget.spend(self.model, event.usage)


def _lacks(need: Rating, part: Transcript) -> bool:
    try:
        need.read(part)
    except CannotTell:
        return True
    return False
