"""Rows that a kernel is measured from, made ready for the route that suits them."""

from typing import Any

import numpy as np
from scipy import sparse

from clearfit.blocks import MemoryBlocks
from clearfit.blocks.centring import shifted, typical_row
from clearfit.svm.gram import FUSED_COLUMNS, Fused, Gram, Linear, Products, Side
from clearfit.svm.kernels import LINEAR, RBF, Kernel

LARGEST_EXPONENT = 1e6  # γ·‖a‖² beyond this leaves a product's distance too few digits.


def origin_for(function: Kernel, rows: Any) -> np.ndarray:
    """A point near the rows, if the kernel's solution does not depend on the origin."""
    is_free = function.kind in (LINEAR, RBF) and rows.shape[0]
    return typical_row(MemoryBlocks(rows)) if is_free else np.zeros(rows.shape[1])


class Centres:
    def __init__(self, function: Kernel, rows: Any, tile_rows: int) -> None:
        self.function, self.rows, self.tile_rows = function, rows, tile_rows
        self.is_sparse, self._side = sparse.issparse(rows), None
        if not self.is_sparse and rows.shape[1] <= FUSED_COLUMNS and function.kind != LINEAR:
            return
        origin = origin_for(function, rows) if function.kind == RBF else np.zeros(0)
        self._origin = origin if origin.any() else None
        centred = self._centred(rows)
        if self.is_sparse:
            is_far = (function.kind == RBF) & (function.gamma * centred.data**2 > LARGEST_EXPONENT)
            self._far = np.unique(centred.indices[is_far])
            self._kept = np.setdiff1d(centred.indices, self._far)  # Empty columns cost nothing.
        side = self._side_of(centred)
        is_near = function.gamma * side.norms.max(initial=0) <= LARGEST_EXPONENT
        self._side = side if self.is_sparse or is_near or function.kind != RBF else None

    def gram(self, X: Any = None) -> Gram:
        """From these rows to X, or to themselves."""
        if X is not None and sparse.issparse(X) != self.is_sparse:
            X = sparse.csr_array(X) if self.is_sparse else X.toarray()
        if self._side is None:
            return Fused(self.function, self.rows, self.rows if X is None else X)
        right = self._side if X is None else self._side_of(self._centred(X))
        route = Linear if self.function.kind == LINEAR else Products
        return route(self.function, self._side, right, self.tile_rows)

    def _centred(self, X: Any) -> Any:
        if self._origin is None:
            return X.astype(np.float64, copy=False)
        return shifted(X, self._origin) if self.is_sparse else X - self._origin

    def _side_of(self, X: Any) -> Side:
        if not self.is_sparse:
            return Side(X, np.einsum("ij,ij->i", X, X))
        row_of = np.arange(X.shape[0]).repeat(np.diff(X.indptr))
        squares = np.where(_places(self._far, X.indices) < 0, X.data, 0.0) ** 2
        far = _columns(X, self._far).toarray() if len(self._far) else None
        norms = np.bincount(row_of, squares, X.shape[0]).astype(np.float64)
        return Side(_columns(X, self._kept), norms, far)


def _places(ascending: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Where each is, or −1."""
    if not len(ascending):
        return np.full(len(wanted), -1)
    at = ascending.searchsorted(wanted)
    return np.where(ascending.take(at, mode="clip") == wanted, at, -1)


def _columns(X: Any, chosen: np.ndarray) -> Any:
    """X[:, chosen], at a cost that does not grow with the width of X."""
    places = _places(chosen, X.indices)
    is_chosen = places >= 0
    starts = np.append(0, is_chosen.cumsum())[X.indptr]
    return sparse.csr_array(
        (X.data[is_chosen], places[is_chosen], starts), (X.shape[0], len(chosen))
    )
