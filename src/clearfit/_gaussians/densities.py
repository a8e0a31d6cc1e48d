"""The log densities of K Gaussians, and the sums that EM needs, in one trip through the rows.

    z_k = c_k − ½‖W_k(x − μ_k)‖²,    with W_kᵀW_k = Σ_k⁻¹ and c_k = ln π_k + ln det W_k − d/2·ln 2π
    r_k = e^z_k / Σ e^z

W is lower triangular, or diagonal. The sums are of r, r·(x − μ) and r·(x − μ)(x − μ)ᵀ or its
diagonal. Every product is of differences from μ, so a far origin costs no digits. Rows go 64 at a
time, turned so that each column is one square. A full Gaussian costs d² multiplications a row.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from clearfit._estimator.inputs import refuse_not_finite
from clearfit._runtime.jit import kernel, step
from clearfit._runtime.pool import all_succeed
from clearfit._runtime.simd import (
    LANES,
    aligned,
    column_totals,
    load,
    load_run,
    load_square,
    padded,
    row_totals,
    splat,
    store,
    store_run,
    total,
    zero_square,
)
from clearfit._runtime.tiles import (
    PLANES,
    RUN,
    SCORE,
    best_index,
    normalise,
    row_weights,
    tile_end,
    transpose_rows,
    write_rows,
)
from clearfit.blocks import Block, Rows
from clearfit.blocks.block import NO_VALUES
from clearfit.blocks.memory import split

# What to give for each row: z, r, the index of the best Gaussian, ln Σ e^z. Then two kinds of sum.
JOINT, POSTERIOR, BEST, DENSITY, LIKELIHOOD, SUMS = range(6)

IMPOSSIBLE = -1e300  # The logarithm of a weight of zero, kept finite.
CALL_PRODUCTS = 1 << 29  # Some tens of milliseconds, so that Ctrl-C is answered.
PAIRED_COLUMNS = 32
_NO_ROWS, _NO_SUMS = np.empty((0, 0)), np.empty((0, 0, 0))


class Gaussians(NamedTuple):
    means: np.ndarray  # (K, d)
    whiteners: np.ndarray  # (K, d, d), or (K, 1, d) for diagonals
    constants: np.ndarray  # (K,)

    @classmethod
    def of(cls, weights: np.ndarray, means: np.ndarray, whiteners: np.ndarray) -> "Gaussians":
        """`whiteners` is (K, d, d) or (K, d). A zero on a diagonal leaves that column out."""
        diagonals = whiteners if whiteners.ndim == 2 else whiteners.diagonal(axis1=1, axis2=2)
        if means.shape != diagonals.shape or weights.shape != means.shape[:1]:
            raise ValueError("The model's weights, means and spreads differ in shape.")
        logs = np.log(np.where(diagonals > 0, diagonals / math.sqrt(2 * math.pi), 1.0)).sum(axis=1)
        constants = np.log(weights, out=np.full(len(weights), IMPOSSIBLE), where=weights > 0) + logs
        whiteners = whiteners.reshape(len(means), -1, means.shape[1])
        return cls(
            np.array(means, float, order="C"), np.array(whiteners, float, order="C"), constants
        )

    def work(self) -> int:
        """For each value of X, in the unit of `blocks.memory`."""
        return len(self.means) * (1 + self.whiteners.shape[1] // 8)


class _Scratch(NamedTuple):
    columns: np.ndarray
    apart: np.ndarray  # x − μ
    lanes: np.ndarray  # A vector for each column, before its lanes are added up.
    tile: np.ndarray


def for_each_row(estimator: Any, X: np.ndarray, gaussians: Gaussians, job: int) -> np.ndarray:
    """(n, K) for JOINT and POSTERIOR, otherwise (n,)."""
    if X.shape[1] != gaussians.means.shape[1]:
        raise ValueError(f"X has {X.shape[1]} features, but the model's means do not.")
    out = np.empty((len(X), len(gaussians.means) if job <= POSTERIOR else 1))

    def fill(part: tuple[slice, Rows]) -> bool:
        span, rows = part
        return math.isfinite(_run(job, rows, NO_VALUES, gaussians, out[span], _NO_SUMS))

    if not all_succeed(fill, split(X, gaussians.work()), estimator.n_jobs):
        refuse_not_finite(estimator, X)
    return out if job <= POSTERIOR else out.ravel()


def block_sums(block: Block, gaussians: Gaussians, job: int) -> tuple[float, np.ndarray]:
    """The summed log likelihood, and for each Gaussian the rows [Σr, Σr(x − μ), second moments]."""
    count, rows, d = gaussians.whiteners.shape
    sums = np.zeros((count, 2 + rows, padded(d)))
    return _run(job, block.X, block.weight, gaussians, _NO_ROWS, sums), sums


def _run(
    job: int, X: Any, weight: np.ndarray, gaussians: Gaussians, out: np.ndarray, sums: np.ndarray
) -> float:
    count, width = len(gaussians.means), padded(X.shape[1])
    memory = aligned(2 * width + width // LANES + PLANES * count, RUN)
    lanes, tile = memory[2 * width : -PLANES * count], memory[-PLANES * count :]
    scratch = _Scratch(
        memory[:width],
        memory[width : 2 * width],
        lanes.reshape(-1, LANES),
        tile.reshape(PLANES, count, RUN),
    )
    rows = RUN * math.ceil(CALL_PRODUCTS / RUN / (gaussians.whiteners.size + 100 * count))
    spans = (slice(start, start + rows) for start in range(0, len(X), rows))
    return sum(
        _sweep(job, X[span], weight[span], gaussians, scratch, out[span], sums) for span in spans
    )


@kernel
def _sweep(
    job: int,
    X: np.ndarray,
    weight: np.ndarray,
    gaussians: Gaussians,
    scratch: _Scratch,
    out: np.ndarray,
    sums: np.ndarray,
) -> float:
    """Return the summed log likelihood, or for the first jobs zero. NaN tells of bad input."""
    tile, summed = scratch.tile, splat(0.0)
    for start in range(0, len(X), RUN):
        stop = tile_end(start, tile, len(X))
        transpose_rows(X, start, stop, scratch.columns)
        for k in range(tile.shape[1]):
            _log_density(gaussians, k, scratch)
        for i in range(0, RUN, LANES):
            summed += 0.0 * load(tile, (SCORE, 0, i))
            if job == BEST:
                best_index(tile, i, False)
            elif job != JOINT:
                density, weights = normalise(tile, i), row_weights(weight, start + i, stop)
                summed += weights * density
                if job == DENSITY:
                    store(tile, (SCORE, 0, i), density)
                for k in range(tile.shape[1] if job == SUMS else 0):
                    store(tile, (SCORE, k, i), load(tile, (SCORE, k, i)) * weights)
        write_rows(tile, start, stop, out)
        for k in range(tile.shape[1] if job == SUMS else 0):
            _add_moments(gaussians, k, scratch, sums)
    return total(summed)


@step
def _log_density(gaussians: Gaussians, k: int, scratch: _Scratch) -> None:
    """Two rows of W go together, to halve the loads. It must be zero above its diagonal."""
    means, whiteners, constants = gaussians
    d, squares = means.shape[1], zero_square()
    n_paired = d // 2 * 2 if whiteners.shape[1] >= PAIRED_COLUMNS else 0
    for a in range(d):
        apart = load_run(scratch.columns, (a, 0)) - means[k, a]
        if whiteners.shape[1] == 1:
            white = apart * whiteners[k, 0, a]
            squares += white * white
        else:
            store_run(scratch.apart, (a, 0), apart)
    for a in range(0, n_paired, 2):
        white, following = zero_square(), zero_square()
        for b in range(a + 2):
            apart = load_run(scratch.apart, (b, 0))
            white += apart * whiteners[k, a, b]
            following += apart * whiteners[k, a + 1, b]
        squares += white * white + following * following
    for a in range(n_paired, d if whiteners.shape[1] > 1 else 0):
        white = zero_square()
        for b in range(a + 1):
            white += load_run(scratch.apart, (b, 0)) * whiteners[k, a, b]
        squares += white * white
    store_run(scratch.tile, (SCORE, k, 0), constants[k] - 0.5 * squares)


@step
def _add_moments(gaussians: Gaussians, k: int, scratch: _Scratch, sums: np.ndarray) -> None:
    """Of the second moments, a full Gaussian gets the lower triangle and some debris above it."""
    d, is_full = gaussians.means.shape[1], gaussians.whiteners.shape[1] > 1
    r = load_run(scratch.tile, (SCORE, k, 0))
    sums[k, 0, 0] += total(column_totals(r))
    for a in range(d):
        apart = load_run(scratch.columns, (a, 0)) - gaussians.means[k, a]
        weighted = r * apart
        sums[k, 1, a] += total(column_totals(weighted))
        if not is_full:
            store(scratch.lanes, (a, 0), column_totals(weighted * apart))
            continue
        store_run(scratch.apart, (a, 0), apart)
        for b in range(a + 1):
            store(scratch.lanes, (b, 0), column_totals(weighted * load_run(scratch.apart, (b, 0))))
        _add_lanes(scratch.lanes, a + 1, sums, k, 2 + a)
    if not is_full:
        _add_lanes(scratch.lanes, d, sums, k, 2)


@step
def _add_lanes(lanes: np.ndarray, count: int, sums: np.ndarray, k: int, row: int) -> None:
    for j in range(0, count, LANES):
        totals = row_totals(load_square(lanes, (j, 0), LANES, LANES))
        store(sums, (k, row, j), load(sums, (k, row, j)) + totals)
