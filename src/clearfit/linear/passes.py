"""What one block adds to each pass of a linear model: scratch space around the kernels.

θ has shape (d + 1, K): a column of coefficients for each score, with the intercept last.
"""

from typing import Any

import numpy as np
from scipy import sparse

from clearfit._runtime.simd import LANES, padded
from clearfit.blocks import Block, Csr, Rows
from clearfit.linear import sweep as jobs
from clearfit.linear.losses import PLANES
from clearfit.linear.sweep import sweep

TILE_VALUES = 2048  # Half of a small first-level cache.
MAX_TILE_ROWS = 256
SPARSE_TILE_ROWS = 32
GRAM_TILE_ROWS = 64  # Enough products to pay for each update of the matrix.
GRAM_CALL_PRODUCTS = 1 << 30  # Some tens of milliseconds, so that Ctrl-C is answered.
SMALL_STATE_BYTES = 1 << 17

_NO_STATE = np.empty((0, 0))
_NO_PANELS = np.empty((0, 0, 0))


def gradient(
    block: Block, loss: int, centre: np.ndarray, theta: np.ndarray
) -> tuple[float, np.ndarray]:
    """The summed loss, and its gradient and Hessian diagonal stacked as (2, d + 1, K)."""
    return _sums(jobs.GRADIENT, block, loss, centre, theta, _NO_STATE)


def intercept_curvature(
    block: Block, loss: int, centre: np.ndarray, theta: np.ndarray
) -> tuple[np.ndarray]:
    """The Hessian's entries between each coefficient and its own class's intercept."""
    return (_curvature(block, loss, centre, theta)[0].copy(),)


def hessian_product(
    block: Block, loss: int, centre: np.ndarray, theta: np.ndarray, v: np.ndarray
) -> tuple[np.ndarray]:
    """The Hessian at θ times v."""
    _, sums = _sums(jobs.PRODUCT, block, loss, centre, v, _curvature(block, loss, centre, theta)[1])
    return (sums[0],)


def near_certain_rows(
    block: Block, loss: int, centre: np.ndarray, theta: np.ndarray, doubt: float
) -> tuple[int]:
    """How many times a row gives some class a probability below about `doubt`."""
    state = _curvature(block, loss, centre, theta)[1]
    scale = block.weight if block.weight.size and len(state) == 1 else 1.0
    return (int(np.count_nonzero(state < doubt * scale)),)


def curved_rows(
    block: Block, loss: int, centre: np.ndarray, theta: np.ndarray, quanta: np.ndarray, k: int
) -> tuple[list[tuple[Any, np.ndarray]]]:
    """Rows, and their weights, that stand for the block in softmax class k's own curvature.

    Rows with less curvature than the class's quantum save it up, and the one that fills a quantum
    is taken.
    """

    def choose() -> list[tuple[np.ndarray, np.ndarray]]:
        choices = []
        for p, quantum in zip(_curvature(block, loss, centre, theta)[1], quanta, strict=True):
            bend = p * (1 - p) * (block.weight if block.weight.size else 1.0)
            saved = np.floor(np.minimum(bend / quantum, 1).cumsum() + 0.5)
            taken = np.flatnonzero(np.diff(saved, prepend=0))
            choices.append((taken, np.maximum(bend[taken], quantum)))
        return choices

    taken, bend = block.remember("curved rows", quanta, choose)[k]
    X = _centred(block, centre)
    return ([(X[taken] - centre if isinstance(X, np.ndarray) else X.to_scipy()[taken], bend)],)


def grams(
    block: Block, loss: int, centre: np.ndarray, theta: np.ndarray, count: int
) -> tuple[np.ndarray]:
    """The upper triangles of `count` matrices XᵀDX, padded."""
    X, side = _centred(block, centre), padded(len(theta))
    out = np.zeros((count, side, side))
    tile = np.empty((PLANES, theta.shape[1], GRAM_TILE_ROWS))
    panels = np.empty((side // LANES, GRAM_TILE_ROWS, LANES))
    model = centre, arranged(X, theta[:-1].T), theta[-1]
    rows = max(GRAM_CALL_PRODUCTS // out.size, GRAM_TILE_ROWS)
    for start in range(0, len(block.y), rows):
        span = slice(start, min(start + rows, len(block.y)))
        part = X[span] if isinstance(X, np.ndarray) else X.between(span.start, span.stop)
        y, weight = block.y[span], block.weight[span]
        sweep(jobs.GRAMS, loss, part, y, weight, *model, _NO_STATE, tile, panels, out)
    return (out,)


def arranged(X: object, coef: np.ndarray) -> np.ndarray:
    """Coefficients of shape (K, d), in the order that this kind of storage reads them."""
    return coef.T.ravel() if isinstance(X, Csr) else np.ascontiguousarray(coef)


def new_tile(X: object, n_scores: int) -> np.ndarray:
    rows = SPARSE_TILE_ROWS if isinstance(X, Csr) else MAX_TILE_ROWS
    if isinstance(X, np.ndarray):
        rows = padded(TILE_VALUES // X.shape[1] + 1)
    return np.empty((PLANES, n_scores, min(rows, MAX_TILE_ROWS)))


def _sums(
    job: int, block: Block, loss: int, centre: np.ndarray, theta: np.ndarray, state: np.ndarray
) -> tuple[float, np.ndarray]:
    X, (width, n_scores) = _centred(block, centre), theta.shape
    planes = 2 if job == jobs.GRADIENT else 1
    if isinstance(X, np.ndarray):
        out = np.zeros((planes, n_scores, padded(width)))
        sums = out.transpose(0, 2, 1)[:, :width]
    else:
        out = np.zeros((planes, 1, theta.size))
        sums = out.reshape(planes, width, n_scores)
    model = centre, arranged(X, theta[:-1].T), theta[-1]
    tile = new_tile(X, n_scores)
    return sweep(job, loss, X, block.y, block.weight, *model, state, tile, _NO_PANELS, out), sums


def _curvature(
    block: Block, loss: int, centre: np.ndarray, theta: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Xᵀ·BEND at θ, and each row's state. Kept for later passes unless large beside the rows."""

    def compute() -> tuple[np.ndarray, np.ndarray]:
        state = np.empty((theta.shape[1], len(block.y)))
        return _sums(jobs.CURVATURE, block, loss, centre, theta, state)[1][0], state

    extra_bytes = 8 * (theta.shape[1] - 1) * len(block.y)
    if isinstance(block.X, np.ndarray) and extra_bytes > max(block.X.nbytes / 6, SMALL_STATE_BYTES):
        return compute()
    return block.remember("curvature", theta, compute)


def _centred(block: Block, centre: np.ndarray) -> Rows:
    """Dense kernels subtract the centre themselves. Sparse rows need a copy, if there is one."""
    X = block.X
    if isinstance(X, np.ndarray):
        return X

    def shifted() -> Csr:
        if not centre.any():
            return X
        shift = sparse.csr_array(np.ones((X.shape[0], 1))) @ sparse.csr_array(centre[None])
        return Csr.from_scipy(X.to_scipy() - shift)

    return block.remember("centred", centre, shifted)
