"""What a measure finds: figures that were sampled, and the ratios that follow from them."""

from dataclasses import dataclass
from statistics import median
from typing import Literal

Unit = Literal["s", "ms", "µs", "MiB", "x"]


@dataclass(frozen=True)
class Figure:
    """It may have a target: `at_most` or `at_least`."""

    label: str
    unit: Unit
    samples: list[float]
    at_most: float | None = None
    at_least: float | None = None

    @property
    def median(self) -> float:
        return median(self.samples)

    @property
    def met(self) -> bool | None:
        if self.at_most is not None:
            return self.median <= self.at_most
        return None if self.at_least is None else self.median >= self.at_least


def ratio(
    over: Figure, under: Figure, *, at_most: float | None = None, at_least: float | None = None
) -> Figure:
    return Figure(f"{over.label} ÷ {under.label}", "x", [over.median / under.median], at_most, at_least)
