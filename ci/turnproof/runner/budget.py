"""An invocation's limits on tokens and cost, and what it has spent."""

from collections.abc import Iterable, Mapping

from turnproof.errors import Fault, UsageError
from turnproof.models.names import ModelName
from turnproof.models.prices import cost_of
from turnproof.runner.options import Options
from turnproof.settings import Settings, Vendor
from turnproof.verdict import Usage


class Budget:
    """One count for all attempts on these real `models`."""

    def __init__(
        self, models: Iterable[str], vendors: Mapping[str, Vendor], options: Options, settings: Settings
    ) -> None:
        self._max_tokens = options.max_tokens or settings.limits.tokens
        self._max_cost = options.max_cost or settings.limits.cost
        self._vendors = vendors
        self._settings = settings
        self._tokens = 0
        self._cost = 0.0
        self._uncounted = ""
        if options.use_login and self.limited:
            raise UsageError(
                "--use-login bypasses the endpoint, so a token or cost limit cannot be kept. Drop one."
            )
        for model in models:
            if self._price(model, Usage()) is None and self._max_cost:
                raise UsageError(
                    f'A cost limit needs the price of {model}. Add [prices."{model}"] to the settings.'
                )

    @property
    def limited(self) -> bool:
        return bool(self._max_tokens or self._max_cost)

    def spend(self, model: str, usage: Usage) -> float | None:
        """Returns the cost in dollars, or None when the model's price is unknown."""
        cost = self._price(model, usage)
        if not (tokens := usage.input + usage.output):
            self._uncounted = f"{model} reports no usage"
        elif cost is None and self._max_cost:
            self._uncounted = f"{model} has no known price"
        self._tokens += tokens
        self._cost += cost or 0
        return cost

    def require_unspent(self) -> None:
        if self._uncounted and self.limited:
            raise Fault("budget", f"{self._uncounted}, so a limit cannot be kept. Drop it.")
        if self._max_tokens and self._tokens >= self._max_tokens:
            raise Fault("budget", f"The limit of {self._max_tokens:,} tokens is spent.")
        if self._max_cost and self._cost >= self._max_cost:
            raise Fault("budget", f"The limit of ${self._max_cost:g} is spent.")

    def _price(self, model: str, usage: Usage) -> float | None:
        name = ModelName.parse(model, self._vendors)
        return cost_of(name, usage, self._vendors[name.vendor], self._settings)
