"""Starting centres good enough that one run finds well-separated clusters.

1. Take an even sample of the rows, and draw centres from it by greedy k-means++: each new centre is
   the best of a few rows drawn in proportion to their squared distance from the centres so far.
2. Add the rows that lie farther from those centres than any row of the sample does. A small
   cluster that the sample missed is among them.
3. Run Lloyd's iteration on the sample. While moving some centre to some row lowers the inertia, do
   that and run it again. This mends two centres in one cluster and one centre for two.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from clearfit.blocks import Block, Blocks, MemoryBlocks, Rows
from clearfit.cluster.lloyd import Run, dense_rows, lloyd
from clearfit.cluster.nearest import FIRST, measure

ROWS_PER_CENTRE = 64
LEAST_SAMPLE = 2000
CANDIDATES = 24  # Rows tried in each round of swaps.
WORTHWHILE = 1e-4  # The share of the inertia that a swap must save.
SAMPLE_TOL, SAMPLE_ITERATIONS = 1e-4, 30


class Sample(NamedTuple):
    """Weighted rows in memory that stand for all rows."""

    X: Any
    weight: np.ndarray
    blocks: MemoryBlocks

    @classmethod
    def of(cls, parts: list[tuple[Any, np.ndarray]], threads: int, passes: int) -> "Sample":
        rows, weights = zip(*parts, strict=True)
        X = sparse.vstack(rows, "csr") if sparse.issparse(rows[0]) else np.concatenate(rows)
        weight = np.concatenate(weights)
        return cls(X, weight, MemoryBlocks(X, weight=weight, threads=threads, passes=passes))

    @property
    def rows(self) -> Rows:
        return next(self.blocks.in_sequence()).X


def draw_sample(blocks: Blocks, total_weight: float, size: int, passes: int) -> Sample:
    source = blocks if blocks.n_rows <= 2 * size else blocks.sample(np.array([size / total_weight]))
    return Sample.of(source.sum(_present_rows)[0], blocks.threads, passes)


def sample_size(n_centres: int) -> int:
    return max(ROWS_PER_CENTRE * n_centres, LEAST_SAMPLE)


def with_far_rows(
    sample: Sample, blocks: Blocks, centres: np.ndarray, scale: np.ndarray | None, passes: int
) -> Sample:
    if blocks.n_rows <= len(sample.weight):
        return sample
    reach = measure(sample.rows, centres, scale)[FIRST].max()
    (parts,) = blocks.sum(_far_rows, centres, scale, reach, len(sample.weight) / blocks.n_rows)
    return Sample.of([(sample.X, sample.weight), *parts], blocks.threads, passes)


def random_rows(
    sample: Sample, count: int, random: np.random.RandomState, scale: np.ndarray | None = None
) -> np.ndarray:
    n_rows, chances = len(sample.weight), sample.weight / sample.weight.sum()
    return dense_rows(sample.rows, random.choice(n_rows, count, n_rows < count, chances), scale)


def greedy_centres(
    sample: Sample, count: int, random: np.random.RandomState, scale: np.ndarray | None = None
) -> np.ndarray:
    """Step 1. NaN or infinity in the sample raises FloatingPointError."""
    rows, weight = sample.rows, sample.weight
    centres: list[np.ndarray] = []
    nearest, chances = np.full(len(weight), np.inf), weight
    for _ in range(count):
        tries = dense_rows(
            rows, _draw(chances, 2 + int(math.log(count)) if centres else 1, random), scale
        )
        squares = np.minimum(measure(rows, tries, scale, to_all=True), nearest[:, None])
        best = (weight @ squares).argmin()
        centres.append(tries[best])
        nearest = squares[:, best]
        chances = weight * nearest
    return np.array(centres)


def improved(
    sample: Sample,
    centres: np.ndarray,
    random: np.random.RandomState,
    scale: np.ndarray | None = None,
) -> Run:
    """Step 3."""
    for _ in range(len(centres)):
        run = lloyd(sample.blocks, centres, SAMPLE_TOL, SAMPLE_ITERATIONS, scale)
        if (
            len(centres) == 1
            or (centres := _swapped(sample, run.centres, random, scale)) is run.centres
        ):
            break
    return run


def _swapped(
    sample: Sample, centres: np.ndarray, random: np.random.RandomState, scale: np.ndarray | None
) -> np.ndarray:
    """The centres after the best swap, or the same array if none is worthwhile."""
    rows, weight = sample.rows, sample.weight
    label, first, second = measure(rows, centres, scale)
    tries = dense_rows(rows, _draw(weight * first, CANDIDATES, random), scale)
    squares = measure(rows, tries, scale, to_all=True)
    kept = np.minimum(squares, first[:, None])
    orphaned = np.minimum(squares, second[:, None], out=squares) - kept
    members = sparse.csc_array(
        (weight, label.astype(np.intp), np.arange(len(weight) + 1)), (len(centres), len(weight))
    )
    inertias = weight @ kept + members @ orphaned
    old, new = np.unravel_index(inertias.argmin(), inertias.shape)
    if not inertias[old, new] < (1 - WORTHWHILE) * (weight @ first):
        return centres
    return np.vstack([centres[:old], tries[new], centres[old + 1 :]])


def _draw(chances: np.ndarray, count: int, random: np.random.RandomState) -> np.ndarray:
    running = chances.cumsum()
    if not np.isfinite(running[-1]):
        raise FloatingPointError
    return running.searchsorted(random.random_sample(count) * running[-1]).clip(
        max=len(chances) - 1
    )


def _stored(block: Block, rows: np.ndarray) -> tuple[Any, np.ndarray]:
    X = block.X if isinstance(block.X, np.ndarray) else block.X.to_scipy()
    return X[rows], block.weight[rows] if block.weight.size else np.ones(len(rows))


def _present_rows(block: Block) -> tuple[list[tuple[Any, np.ndarray]]]:
    rows = np.flatnonzero(block.weight) if block.weight.size else np.arange(block.X.shape[0])
    return ([_stored(block, rows)],)


def _far_rows(
    block: Block, centres: np.ndarray, scale: np.ndarray | None, reach: float, share: float
) -> tuple[list[tuple[Any, np.ndarray]]]:
    """The rows beyond `reach`, thinned to about `share` of the block."""
    far = measure(block.X, centres, scale)[FIRST] > reach
    rows = np.flatnonzero(far & (block.weight > 0) if block.weight.size else far)
    every = max(math.ceil(len(rows) / (share * len(far) + len(centres))), 1)
    X, weight = _stored(block, rows[::every])
    return ([(X, weight * every)],)
