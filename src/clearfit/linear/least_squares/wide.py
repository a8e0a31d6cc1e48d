"""The closed form when there are more columns than rows.

Let A and z be X and y, centred and multiplied by √weight. The solution lies in the span of A's
rows, which turns a d × d system into an n × n one that costs n²·d:

    w = Aᵀa,    (AAᵀ + αI)·a = z

With α = 0 that is the shortest w that fits. AAᵀ adds up columns in the user's units, and so loses
small columns beside large ones. QR factors of a copy of A then take its place.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import linalg
from scipy.linalg import lapack

from clearfit._runtime.long_calls import interruptible
from clearfit.linear.least_squares import factors
from clearfit.linear.least_squares.moments import Solution
from clearfit.linear.least_squares.targets import require_finite_squares

SLAB_VALUES = 1 << 18  # Columns are centred so many values at a time,
LEAST_SLAB_COLUMNS = 128  # but enough of them for a fast matrix product.
SOLVES = 3  # Each gains six digits or more.
MAX_DENSIFIED_VALUES = 1 << 25  # 256 MB


class CentredRows:
    """A, for the rows that have some weight, without a copy of a dense X."""

    def __init__(self, X: Any, weight: np.ndarray | None, fit_intercept: bool) -> None:
        weight = np.ones(X.shape[0]) if weight is None else weight
        self.present = slice(None) if weight.all() else np.flatnonzero(weight)
        self.root = np.sqrt(weight[self.present])[:, None]
        self.share = weight[self.present] * (fit_intercept / weight.sum())  # Takes a mean.
        self.fit_intercept, self.is_sparse = fit_intercept, not isinstance(X, np.ndarray)
        self._X = X[self.present].astype(np.float64) if self.is_sparse else X
        self.n_columns = X.shape[1]
        self.gram, self.sizes = self._sparse_gram() if self.is_sparse else self._dense_gram()
        if not np.isfinite(self.sizes.sum() + X[np.flatnonzero(weight == 0)].sum()):
            raise FloatingPointError

    def centred(self, values: np.ndarray) -> np.ndarray:
        """The first row goes first, which makes a constant column exactly zero."""
        if not self.fit_intercept:
            return values * self.root
        values = np.subtract(values, values[0], dtype=np.float64)
        values -= self.share @ values
        values *= self.root
        return values

    def mean_score(self, w: np.ndarray) -> Any:
        if self.is_sparse:
            return self.share @ (self._X @ w)
        return sum(self.share @ self._X[self.present, at] @ w[at] for at in self._slabs())

    def times(self, w: np.ndarray) -> Any:
        if self.is_sparse:
            return self.centred(self._X @ w)
        return sum(self._slab(at) @ w[at] for at in self._slabs())

    def transposed_times(self, a: np.ndarray) -> np.ndarray:
        if self.is_sparse:
            a = a * self.root
            return self._X.T @ (a - np.outer(self.share, a.sum(axis=0)))
        return np.vstack([self._slab(at).T @ a for at in self._slabs()])

    def toarray(self) -> np.ndarray:
        return self.centred(self._X.toarray()) if self.is_sparse else self._slab(slice(None))

    def _slabs(self) -> Iterator[slice]:
        width = max(SLAB_VALUES // len(self.root), LEAST_SLAB_COLUMNS)
        return (slice(at, at + width) for at in range(0, self.n_columns, width))

    def _slab(self, columns: slice) -> np.ndarray:
        return self.centred(self._X[self.present, columns])

    def _dense_gram(self) -> tuple[np.ndarray, np.ndarray]:
        """AAᵀ, and the sizes that its rounding errors are relative to."""
        gram = np.zeros((len(self.root), len(self.root)))
        for slab in map(self._slab, self._slabs()):
            gram += slab @ slab.T
        return gram, gram.diagonal()

    def _sparse_gram(self) -> tuple[np.ndarray, np.ndarray]:
        products = (self._X @ self._X.T).toarray()
        sizes = (products.diagonal() + self.share @ products.diagonal()) * self.root[:, 0] ** 2
        return self.centred(self.centred(products).T), sizes


def solve(A: CentredRows, y: np.ndarray, alpha: float, with_singular: bool) -> Solution | None:
    """None if a sparse X is both too ill-conditioned for AAᵀ and too large to copy."""
    require_finite_squares(y)
    y = y[A.present]
    z = A.centred(y)
    scale = factors.column_scale(A.sizes + alpha)[:, None]
    R, condition = factors.cholesky(_stiffened(A, alpha, scale))
    if condition <= factors.CHOLESKY_CONDITION:
        w, rank = _by_cholesky(A, z, alpha, R, scale), len(z) - A.fit_intercept
        eigenvalues = interruptible(np.linalg.eigvalsh, len(z) ** 3)
        singular = np.sqrt(eigenvalues(A.gram)[::-1].clip(0)) if with_singular else None
    elif A.is_sparse and len(z) * A.n_columns > MAX_DENSIFIED_VALUES:
        return None
    else:
        singular = factors.singular_values(A.toarray()) if with_singular else None
        w, rank = _by_qr(A.toarray(), z, alpha)
    if singular is not None:
        singular[rank:] = 0
    error = ((z - A.times(w)) ** 2).sum(axis=0)
    return Solution(w, A.share @ y - A.mean_score(w), rank, condition, error, singular)


def _stiffened(A: CentredRows, alpha: float, scale: np.ndarray) -> np.ndarray:
    """Centring leaves AAᵀ flat along √weight. z has no part there, so stiffness changes no a."""
    S = factors.scaled(A.gram, alpha, scale)
    if A.fit_intercept:
        flat = A.root / scale
        S += flat * (flat.T / np.vdot(flat, flat))
    return S


def _by_cholesky(
    A: CentredRows, z: np.ndarray, alpha: float, R: np.ndarray, scale: np.ndarray
) -> np.ndarray:
    a, w = np.zeros(z.shape), np.zeros((A.n_columns, z.shape[1]))
    for repeat in range(SOLVES):
        unexplained = z - A.times(w) - alpha * a if repeat else z
        change = lapack.dpotrs(R, unexplained / scale)[0] / scale
        a += change
        w += A.transposed_times(change)
    return w


def _by_qr(A: np.ndarray, z: np.ndarray, alpha: float) -> tuple[np.ndarray, int]:
    """Scaled columns give the rank and independent equations Bw = c.

    Ridge is then the shortest (w, u) with Bw + √α·u = c.
    """
    scale = factors.column_scale(np.einsum("ij,ij->j", A, A))
    A /= scale
    Q, U, columns = factors.pivoted_qr(A, "economic")
    rank, w = factors.numerical_rank(U), np.zeros((len(scale), z.shape[1]))
    if rank:
        transposed = np.vstack([(U[:rank] * scale[columns]).T, alpha**0.5 * np.eye(rank)])
        order, basis, R, pivots = factors.graded_qr(transposed)
        shortest = basis @ linalg.solve_triangular(R, Q[:, pivots].T @ z, trans="T")
        w[columns] = shortest[np.argsort(order)[: len(w)]]
    return w, rank
