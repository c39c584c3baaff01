"""What a benchmark is given and what it reports."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Optional

from lab import Labs


@dataclass
class Setting:
    build: Path
    scratch: Path
    labs: Labs
    pods: int
    rounds: int


@dataclass
class Figure:
    """With a baseline, the limits are on the ratio to it. Without one they are on the value."""

    name: str
    unit: str
    value: float
    baseline: Optional[float] = None
    at_least: float = -math.inf
    at_most: float = math.inf

    @property
    def met(self) -> bool:
        return self.at_least <= (self.value if self.baseline is None else self._ratio) <= self.at_most

    @property
    def _ratio(self) -> float:
        return self.value / self.baseline if self.baseline and self.baseline > 0 else math.inf

    def _spell(self, amount: float) -> str:
        return f"{amount:.3g} {self.unit}" if abs(amount) < 100 else f"{amount:.0f} {self.unit}"

    def cells(self) -> list[str]:
        spell_limit = self._spell if self.baseline is None else spell_ratio
        limits = {"at least": self.at_least, "at most": self.at_most}
        target = ", ".join(f"{words} {spell_limit(limit)}" for words, limit in limits.items() if math.isfinite(limit))
        compared = ["", ""]
        if self.baseline is not None:
            compared = [self._spell(self.baseline), spell_ratio(self._ratio)]
        verdict = ("met" if self.met else "MISSED") if target else ""
        return [self.name, self._spell(self.value), *compared, target, verdict]


def spell_ratio(ratio: float) -> str:
    return f"1/{1 / ratio:.3g}" if 0 < ratio <= 0.5 else f"{ratio:.2f}"


def table(figures: list[Figure]) -> str:
    rows = [["FIGURE", "REAPD", "BASELINE", "RATIO", "TARGET", ""], *(figure.cells() for figure in figures)]
    widths = [max(map(len, column)) for column in zip(*rows)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
