"""What the encoders need, as sums that merge: counts of codes, and the moments of numbers."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from clearfit.tables import UNSEEN, Column
from clearfit.workflow.encoding import CategoryEncoder, Encoder, HashedEncoder, NumberEncoder
from clearfit.workflow.rows import mean_and_spread
from clearfit.workflow.streaming.medians import Census, Window, census
from clearfit.workflow.streaming.parsing import Chunk

_PLAIN_SIZES = (1e-100, 1e100)  # Squares of such numbers neither overflow nor vanish.


class Numbers(NamedTuple):
    """Of a column's known cells."""

    weight: float = 0.0
    mean: float = 0.0
    spread: float = 0.0
    low: float = math.inf
    high: float = -math.inf

    @classmethod
    def of(cls, values: np.ndarray, weight: np.ndarray | None) -> "Numbers":
        if not len(values):
            return cls()
        low, high = float(values.min()), float(values.max())
        size = max(-low, high) or 1.0
        size = 1.0 if _PLAIN_SIZES[0] < size < _PLAIN_SIZES[1] else size
        mean, spread = mean_and_spread(values if size == 1 else values / size, weight)
        total = len(values) if weight is None else float(weight.sum())
        return cls(total, float(size * mean), float(size * spread), low, high)

    def plus(self, other: "Numbers") -> "Numbers":
        if not (self.weight and other.weight):
            return self if self.weight else other
        total, gap = self.weight + other.weight, other.mean - self.mean
        mine, theirs = math.sqrt(self.weight / total), math.sqrt(other.weight / total)
        spread = math.hypot(mine * self.spread, theirs * other.spread, mine * theirs * gap)
        low, high = min(self.low, other.low), max(self.high, other.high)
        return Numbers(total, self.mean + gap * (other.weight / total), spread, low, high)


class Measures(NamedTuple):
    rows: int
    weight: float
    missing: dict[str, int]  # Cells.
    numbers: dict[str, Numbers]
    codes: dict[str, np.ndarray]  # The rows, and then their weight, at each code from UNSEEN.
    censuses: dict[str, Census]

    def plus(self, other: "Measures") -> "Measures":
        return Measures(
            self.rows + other.rows,
            self.weight + other.weight,
            {name: each + other.missing[name] for name, each in self.missing.items()},
            {name: each.plus(other.numbers[name]) for name, each in self.numbers.items()},
            {name: each + other.codes[name] for name, each in self.codes.items()},
            {name: each.plus(other.censuses[name]) for name, each in self.censuses.items()},
        )


def measure(chunk: Chunk, columns: list[Column], windows: Mapping[str, Window]) -> Measures:
    total = chunk.size if chunk.weight is None else float(chunk.weight.sum())
    found = Measures(chunk.size, total, {}, {}, {}, {})
    for column in columns:
        name, values, weight = column.name, chunk.values[column.name], chunk.weight
        is_missing = values < 0 if column.kind == "category" else np.isnan(values)
        found.missing[name] = int(np.count_nonzero(is_missing))
        if column.kind != "category":
            if found.missing[name]:
                values, weight = (
                    values[~is_missing],
                    None if weight is None else weight[~is_missing],
                )
            found.numbers[name] = Numbers.of(values, weight)
            if name in windows:
                found.censuses[name] = census(values, weight, windows[name])
        elif not column.hash_bits:
            size = len(column.levels) - UNSEEN
            rows = np.bincount(values - UNSEEN, minlength=size)
            weights = rows if weight is None else np.bincount(values - UNSEEN, weight, size)
            found.codes[name] = np.array([rows, weights], float)
    return found


def encoder_of(column: Column, measures: Measures, medians: Mapping[str, float]) -> Encoder:
    """The one that would be learned from the measured rows."""
    name = column.name
    if column.hash_bits:
        return HashedEncoder(name, column.hash_bits)
    if column.kind == "category":
        rows, weights = measures.codes[name]
        return CategoryEncoder.learn(column, np.arange(len(weights)) + UNSEEN, weights, rows)
    if not (known := measures.numbers[name]).weight:
        return NumberEncoder.learn(name, np.array([np.nan]))
    fill, has_gaps = medians.get(name, known.mean), measures.missing[name] > 0
    # The ends of its range settle whether the column counts as constant.
    ends = NumberEncoder.learn(name, np.array([known.low, known.high]))
    if ends.standardised(np.array([known.high]))[0] < 0.5:
        return replace(ends, fill=fill, centre=fill, flags_missing=has_gaps)
    gaps = Numbers(max(measures.weight - known.weight, 0.0) * has_gaps, fill, 0.0, fill, fill)
    filled = known.plus(gaps)
    return NumberEncoder(name, fill, filled.mean, filled.spread, has_gaps)
