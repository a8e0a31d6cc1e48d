"""Lloyd's iteration: give each row to its nearest centre, then move each centre to its rows' mean.

Neither step can raise the inertia, Σ weight·‖x − centre‖². Blocks keep their rows' labels and sums,
so a pass costs only the rows that might have changed (see `assignment`).
"""

import math
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from clearfit._gaussians.groups import Moments, moments_from, new_sums
from clearfit._runtime.jit import kernel
from clearfit._runtime.simd import LANES, load_first, splat, store_first, total
from clearfit.blocks import Block, Blocks
from clearfit.cluster import nearest
from clearfit.cluster.assignment import Assignment, reassign
from clearfit.cluster.nearest import FIRST, LABEL

ROUNDING = 2e-15  # Of its size: how far the mean of equal rows may lie from them.

Watch = Callable[[float, np.ndarray], bool]  # Sees the inertia and the centres; True stops.


class Run(NamedTuple):
    centres: np.ndarray
    losses: list[float]  # The inertia before each iteration,
    times: list[float]  # and when it was known.
    converged: bool
    groups: Moments  # Of the rows, as the last iteration divided them.


def lloyd(
    blocks: Blocks,
    centres: np.ndarray,
    tol: float,
    max_iter: int,
    scale: np.ndarray | None = None,
    watch: Watch | None = None,
) -> Run:
    """Stop when no row moves, or the centres' squared shift is `tol` times the mean variance.

    NaN or infinity in X raises FloatingPointError.
    """
    losses: list[float] = []
    times: list[float] = []
    anchors, centres = None, np.ascontiguousarray(centres, np.float64)
    for _ in range(max_iter):
        if anchors is None:
            anchors = np.zeros(centres.shape) if blocks.is_sparse else centres.copy()
            drift = np.zeros(len(centres) + 1)
        sums, moved = blocks.sum(_assign, centres, drift, anchors, scale)
        groups, before, centres = moments_from(sums, anchors), centres, centres.copy()
        inertia, shift = _move(*groups, centres, np.empty(len(centres)), drift)
        if not math.isfinite(inertia):
            raise FloatingPointError
        losses.append(inertia)
        times.append(time.perf_counter())
        if len(losses) == 1:
            enough = tol and tol * groups.overall_variances().mean()
        is_empty = groups.weights == 0
        if is_empty.any() and _revive(blocks, before, centres, is_empty, scale):
            anchors = None
        elif not moved or shift <= enough:
            return Run(centres, losses, times, True, groups)
        if watch is not None and watch(losses[-1], centres):
            break
    return Run(centres, losses, times, False, groups)


def labels_and_inertia(
    blocks: Blocks, centres: np.ndarray, wants_labels: bool
) -> tuple[np.ndarray, float]:
    parts, inertia = blocks.sum(_label, centres, wants_labels)
    if not np.isfinite(inertia):
        raise FloatingPointError
    return np.concatenate(parts), float(inertia)


def dense_rows(X: Any, rows: Any, scale: np.ndarray | None) -> np.ndarray:
    """Some rows of a block, in the centres' units."""
    chosen = X[rows] if isinstance(X, np.ndarray) else X.to_scipy()[rows].toarray()
    return chosen.astype(float) * (1.0 if scale is None else scale)


@kernel
def _move(
    weights: np.ndarray,
    means: np.ndarray,
    variances: np.ndarray,
    centres: np.ndarray,
    moves: np.ndarray,
    drift: np.ndarray,
) -> tuple[float, float]:
    """Put centres on their rows' means. Return the inertia before that, and the squared shift.

    A row's margin may shrink by its own centre's move and the largest other. That goes to `drift`.
    """
    d, inertia, shift, largest, second = centres.shape[1], 0.0, 0.0, 0.0, 0.0
    for k in range(len(centres)):
        squares, spread = splat(0.0), splat(0.0)
        for j in range(0, d if weights[k] > 0 else 0, LANES):
            mean = load_first(means, (k, j), d - j)
            apart = mean - load_first(centres, (k, j), d - j)
            squares, spread = squares + apart * apart, spread + load_first(variances, (k, j), d - j)
            store_first(centres, (k, j), mean, d - j)
        inertia, shift = inertia + weights[k] * total(spread + squares), shift + total(squares)
        moves[k] = math.sqrt(total(squares))
        largest, second = max(largest, moves[k]), max(second, min(largest, moves[k]))
    for k in range(len(centres)):
        drift[k] += moves[k] + (second if moves[k] == largest else largest)
    return inertia, shift


def _revive(
    blocks: Blocks,
    before: np.ndarray,
    centres: np.ndarray,
    empty: np.ndarray,
    scale: np.ndarray | None,
) -> bool:
    """Put empty centres on the rows that are farthest from theirs, if any row is off its centre."""
    (parts,) = blocks.sum(_farthest, before, int(empty.sum()), scale)
    squares, rows = map(np.concatenate, zip(*parts, strict=True))
    chosen = np.argsort(-squares, kind="stable")[: empty.sum()]
    centres[np.flatnonzero(empty)[: len(chosen)]] = rows[chosen]
    return len(chosen) > 0


def _assign(
    block: Block,
    centres: np.ndarray,
    drift: np.ndarray,
    anchors: np.ndarray,
    scale: np.ndarray | None,
) -> tuple[np.ndarray, int]:
    n_rows = block.X.shape[0]

    def unassigned() -> Assignment:
        return Assignment(
            np.full(n_rows, len(centres), np.uint32), np.zeros(n_rows), new_sums(*centres.shape)
        )

    state = block.remember("assignment", anchors, unassigned)
    arranged, scratch, rows = nearest.prepared(block.X, centres, scale)
    about, moved = (arranged, drift, anchors, scratch, state), 0
    for at in range(0, n_rows, rows):
        moved += reassign(block.X, block.weight, at, min(at + rows, n_rows), *about)
    return state.sums.copy(), moved


def _label(block: Block, centres: np.ndarray, wants_labels: bool) -> tuple[list[np.ndarray], float]:
    found = nearest.measure(block.X, centres)
    inertia = found[FIRST] @ block.weight if block.weight.size else found[FIRST].sum()
    return [found[LABEL, : None if wants_labels else 0].astype(np.int32)], inertia


def _farthest(
    block: Block, centres: np.ndarray, count: int, scale: np.ndarray | None
) -> tuple[list[Any]]:
    squares = nearest.measure(block.X, centres, scale)[FIRST]
    squares *= block.weight > 0 if block.weight.size else 1.0
    rows = np.argsort(-squares, kind="stable")[:count]
    far = dense_rows(block.X, rows, scale)
    is_off = squares[rows] > ROUNDING**2 * (far * far).sum(axis=1)
    return ([(squares[rows][is_off], far[is_off])],)
