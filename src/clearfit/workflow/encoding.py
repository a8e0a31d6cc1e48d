"""Columns to terms, by rules that are learned from training rows alone.

A number x becomes (x − centre) / scale, with the median in place of a missing value and a 0/1 term
to say so. A category becomes a 0/1 term for each level but the commonest, which is the reference.
Hashed columns share one run of terms, after all of those, and each adds 1 to its cell's bucket.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import polars as pl

from clearfit.tables import MISSING, UNSEEN, Column
from clearfit.tables.hashing import missing_bucket
from clearfit.workflow.rows import mean_and_spread, weighted_median

Values = Mapping[str, np.ndarray]
Weight = np.ndarray | None
# One entry for each row: which of an encoder's terms it goes to, and its value.
Entries = tuple[int | np.ndarray, np.ndarray]

_MISSING_LEVEL, _POOLED_LEVEL = "(missing)", "(other)"
_NO_TERM = -1
# Levels with fewer rows than this are pooled. A small table has a lower bar, or all would be.
_RARE_ROWS, _SMALL_TABLE, _RARE_ROWS_IF_SMALL = 5, 100, 2
# Standardised values are held below this, so that an absurd cell cannot overflow a score.
LARGEST_VALUE = 1e150
# A column with less range is constant: its coefficient in the file's units could overflow.
_SMALLEST_RANGE = 1e-280


@dataclass(frozen=True)
class NumberEncoder:
    """The terms of a number or a date."""

    name: str
    fill: float
    centre: float
    scale: float
    flags_missing: bool

    @classmethod
    def learn(cls, name: str, values: np.ndarray, weight: Weight = None) -> "NumberEncoder":
        missing = np.isnan(values)
        if missing.all():
            return cls(name, 0.0, 0.0, 1.0, False)
        has_gaps = bool(missing.any())
        known = ~missing if has_gaps else slice(None)
        fill = weighted_median(values[known], None if weight is None else weight[known])
        filled = np.where(missing, fill, values) if has_gaps else values
        low, high = float(filled.min()), float(filled.max())
        if high - low < _SMALLEST_RANGE:
            return cls(name, fill, fill, 1.0, has_gaps)
        size = max(-low, high)  # Dividing first keeps the squares of huge numbers finite.
        centre, scale = mean_and_spread(filled / size, weight)
        return cls(name, fill, float(size * centre), float(size * scale), has_gaps)

    @property
    def terms(self) -> tuple[str, ...]:
        return (self.name, f"{self.name} {_MISSING_LEVEL}")[: 1 + self.flags_missing]

    def standardised(self, values: np.ndarray) -> np.ndarray:
        standard = np.where(np.isnan(values), self.fill, values)
        with np.errstate(over="ignore"):
            standard -= self.centre
            standard /= self.scale
        return standard.clip(-LARGEST_VALUE, LARGEST_VALUE, out=standard)

    def entries(self, values: np.ndarray) -> Iterator[Entries]:
        yield 0, self.standardised(values)
        if self.flags_missing:
            yield 1, np.isnan(values)


@dataclass(frozen=True)
class CategoryEncoder:
    """The terms of a category. A rare or new level joins the pool, or else the reference."""

    name: str
    reference: str
    terms: tuple[str, ...]
    term_of_code: np.ndarray  # For UNSEEN, MISSING and then each level: its term, or _NO_TERM.

    @classmethod
    def learn(
        cls, column: Column, codes: np.ndarray, weight: Weight = None, rows: Weight = None
    ) -> "CategoryEncoder":
        """`rows` says how many rows each code stands for, if they have been added up."""
        labels = (_POOLED_LEVEL, _MISSING_LEVEL, *column.levels)
        counts = np.bincount(codes - UNSEEN, weight, len(labels))
        first_level = -UNSEEN
        reference = first_level + int(counts[first_level:].argmax()) if column.levels else 1
        sizes = _evidence(codes - UNSEEN, weight, counts, rows)
        rare = (sizes > 0) & (sizes < (enough := _enough(sizes)))
        rare[[reference, MISSING - UNSEEN]] = False
        pools = sizes[rare].sum() >= enough  # Or the pool would itself be rare.
        own = (sizes > 0) & ~rare
        own[reference] = False
        names = [labels[at] for at in np.flatnonzero(own)]
        term_of_code = np.full(len(labels), len(names) if pools else _NO_TERM, dtype=np.int32)
        term_of_code[own] = np.arange(len(names))
        term_of_code[reference] = _NO_TERM
        terms = tuple(f"{column.name}={name}" for name in names + [_POOLED_LEVEL] * int(pools))
        return cls(column.name, labels[reference], terms, term_of_code)

    @property
    def knows_missing(self) -> bool:
        """Whether training had missing cells. If not, they are scored as a new level is."""
        return self.level_of(self.term_of_code[MISSING - UNSEEN]) == _MISSING_LEVEL

    def terms_of(self, codes: np.ndarray) -> np.ndarray:
        """Each row's term, or −1 for the reference."""
        return self.term_of_code[codes - UNSEEN]

    def level_of(self, term: int) -> str:
        """What a term stands for: a level, the pooled levels, or a missing cell."""
        return self.reference if term == _NO_TERM else self.terms[term][len(self.name) + 1 :]

    def with_reference_term(self) -> "CategoryEncoder":
        """With a term for every level, so that any two are equally far apart."""
        term_of_code = np.where(self.term_of_code == _NO_TERM, len(self.terms), self.term_of_code)
        terms = (*self.terms, f"{self.name}={self.reference}")
        return replace(self, terms=terms, term_of_code=term_of_code) if self.terms else self

    def entries(self, codes: np.ndarray) -> Iterator[Entries]:
        if self.terms:
            terms = self.terms_of(codes)
            yield terms.clip(min=0), terms != _NO_TERM


@dataclass(frozen=True)
class HashedEncoder:
    """A hashed column. It learns nothing from the rows, and has no terms of its own."""

    name: str
    bits: int
    terms: ClassVar[tuple[str, ...]] = ()

    def entries(self, buckets: np.ndarray) -> Iterator[Entries]:
        if buckets.min(initial=0) == MISSING:
            buckets = np.where(buckets == MISSING, missing_bucket(self.name, self.bits), buckets)
        yield buckets, np.broadcast_to(1.0, len(buckets))


Encoder = NumberEncoder | CategoryEncoder | HashedEncoder


def learn_encoders(
    columns: Sequence[Column], values: Values, weight: Weight = None
) -> tuple[Encoder, ...]:
    """One encoder for each column that has values."""
    return tuple(_learn(each, values[each.name], weight) for each in columns if each.name in values)


def _learn(column: Column, values: np.ndarray, weight: Weight) -> Encoder:
    if column.hash_bits:
        return HashedEncoder(column.name, column.hash_bits)
    if column.kind == "category":
        return CategoryEncoder.learn(column, values, weight)
    return NumberEncoder.learn(column.name, values, weight)


def has_rare_gaps(missing: np.ndarray, weight: Weight) -> bool:
    """Whether a column has missing cells, but fewer than a level needs for a term."""
    sizes = _evidence(missing, weight, np.bincount(missing, weight, 2))
    return bool(0 < sizes[1] < _enough(sizes) <= sizes[0])


def _evidence(
    codes: np.ndarray, weight: Weight, counts: np.ndarray, rows: Weight = None
) -> np.ndarray:
    """Each code's cases. Weights with fractions count none, so then it is each code's rows."""
    has_fractions = weight is not None and (weight % 1).any()
    return np.bincount(codes, rows, len(counts)) if has_fractions else counts


def _enough(sizes: np.ndarray) -> int:
    return _RARE_ROWS if sizes.sum() >= _SMALL_TABLE else _RARE_ROWS_IF_SMALL


def centres_and_scales(encoders: Sequence[Encoder]) -> tuple[np.ndarray, np.ndarray]:
    """For each unhashed term, what was subtracted from it and what it was then divided by."""
    count = hashed_span(encoders).start
    centres, scales = np.zeros(count), np.ones(count)
    for at, number in number_terms(encoders).items():
        centres[at], scales[at] = number.centre, number.scale
    return centres, scales


def number_terms(encoders: Sequence[Encoder]) -> dict[int, NumberEncoder]:
    """The columns of the design that hold a standardised number, with their encoders."""
    pairs = zip(starts_of(encoders), encoders, strict=True)
    return {start: each for start, each in pairs if isinstance(each, NumberEncoder)}


def starts_of(encoders: Sequence[Encoder]) -> list[int]:
    """The column of the design from which each encoder counts its entries."""
    *starts, shared = np.cumsum([0, *(len(encoder.terms) for encoder in encoders)]).tolist()
    pairs = zip(encoders, starts, strict=True)
    return [shared if isinstance(each, HashedEncoder) else start for each, start in pairs]


def hashed_span(encoders: Sequence[Encoder]) -> slice:
    """The columns of the design that hashed columns share. It stops at the design's width."""
    start = sum(len(each.terms) for each in encoders)
    size = max((2**each.bits for each in encoders if isinstance(each, HashedEncoder)), default=0)
    return slice(start, start + size)


def row_keys(values: Values) -> np.ndarray:
    """64 bits for each row, which are equal for equal rows and all but never otherwise."""
    frame = pl.DataFrame({str(at): column for at, column in enumerate(values.values())})
    return frame.hash_rows().to_numpy()


def is_missing(column: np.ndarray) -> np.ndarray:
    """Of a training column: its NaNs, or its codes that are no level."""
    return np.isnan(column) if column.dtype.kind == "f" else column < 0


def take(values: Values, rows: np.ndarray) -> dict[str, np.ndarray]:
    """These rows of every column."""
    return {name: column[rows] for name, column in values.items()}
