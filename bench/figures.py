"""What a measure finds: figures that were sampled, and the ratios that follow from them."""

from dataclasses import dataclass
from statistics import median
from typing import Literal

Unit = Literal["s", "ms", "µs", "MiB", "x", "%", "attempts", "nights"]


@dataclass(frozen=True)
class Figure:
    label: str
    unit: Unit
    samples: list[float]

    @property
    def median(self) -> float:
        return median(self.samples)


def ratio(over: Figure, under: Figure) -> Figure:
    return Figure(f"{over.label} ÷ {under.label}", "x", [over.median / under.median])
