"""Starting centres good enough that one run finds well-separated clusters.

1. Take an even sample of the rows, and draw centres from it by greedy k-means++: each new centre is
   the best of a few rows drawn in proportion to their squared distance from the centres so far.
2. Add the rows that lie farther from those centres than any row of the sample does. A small
   cluster that the sample missed is among them.
3. Run Lloyd's iteration on the sample. Then split the worst clusters, run it, remove the least
   useful centres, and run it again, for as long as that helps (Fritzke's "breathing"). This mends
   two centres in one cluster and one centre for two.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from clearfit.blocks import Block, Blocks, MemoryBlocks, Rows
from clearfit.blocks.block import whole
from clearfit.blocks.memory import stacked
from clearfit.cluster.lloyd import Run, dense_rows, lloyd
from clearfit.cluster.nearest import FIRST, measure

ROWS_PER_CENTRE = 64
LEAST_SAMPLE = 2000
BREATH = 3  # Clusters split at once; one fewer after each try that does not help.
WORTHWHILE = 1e-3  # The share of the inertia that a try must save.
NUDGE = 0.01  # Of the way from a centre to one of its rows, where its new twin starts.
SAMPLE_TOL, SAMPLE_ITERATIONS = 1e-4, 30


class Sample(NamedTuple):
    """Weighted rows in memory that stand for all rows."""

    X: Any
    weight: np.ndarray
    blocks: MemoryBlocks
    rows: Rows  # X, as kernels take it.

    @classmethod
    def of(cls, parts: list[tuple[Any, np.ndarray]], threads: int, passes: int) -> "Sample":
        rows, weights = zip(*parts, strict=True)
        X, weight = stacked(rows), np.concatenate(weights)
        return cls(
            X, weight, MemoryBlocks(X, weight=weight, threads=threads, passes=passes), whole(X)
        )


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

    def settle(centres: np.ndarray) -> Run:
        return lloyd(sample.blocks, centres, SAMPLE_TOL, SAMPLE_ITERATIONS, scale)

    best, count = settle(centres), len(centres)
    breath = min(BREATH, count - 1, len(sample.weight) - count)
    while breath > 0 and best.losses[-1] > 0:
        more = settle(_split(sample, best.centres, breath, random, scale)).centres
        run = settle(_thinned(sample, more, count, scale))
        if run.losses[-1] < (1 - WORTHWHILE) * best.losses[-1]:
            best = run
        else:
            breath -= 1
    return best


def _split(
    sample: Sample,
    centres: np.ndarray,
    count: int,
    random: np.random.RandomState,
    scale: np.ndarray | None,
) -> np.ndarray:
    """The centres, and a twin for each of the `count` with the most inertia."""
    label, first, _ = measure(sample.rows, centres, scale)
    errors = sample.weight * first
    worst = np.argsort(-np.bincount(label.astype(np.intp), errors, len(centres)), kind="stable")[
        :count
    ]
    towards = dense_rows(
        sample.rows, [_draw(errors * (label == k), 1, random)[0] for k in worst], scale
    )
    return np.vstack([centres, centres[worst] + NUDGE * (towards - centres[worst])])


def _thinned(
    sample: Sample, centres: np.ndarray, count: int, scale: np.ndarray | None
) -> np.ndarray:
    """Remove, one at a time, the centre whose rows lose least by going to their second."""
    while len(centres) > count:
        label, first, second = measure(sample.rows, centres, scale)
        losses = np.bincount(label.astype(np.intp), sample.weight * (second - first), len(centres))
        centres = np.delete(centres, losses.argmin(), axis=0)
    return centres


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
