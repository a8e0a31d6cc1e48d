"""Solving Hd = g for a positive semi-definite H that may be singular, or nearly so.

Cholesky's factorisation serves while each column keeps a fair share of its curvature after the
earlier ones are accounted for. Otherwise H, scaled to a unit diagonal, is split into eigenvectors.
Rounding in H blurs eigenvalues below about 1e-15, so the weak directions are measured again with
products Hv taken from the data. Those that are still flat (duplicate columns, say) get no step.
"""

import numpy as np
from scipy.linalg import lapack

from clearfit._runtime.long_calls import interruptible
from clearfit.optim.problem import Operator

WEAK = 1e-10
FLAT = 1e-20  # Products resolve about the square of what H itself does.


def diagonal_of(matrices: np.ndarray) -> np.ndarray:
    """A writable view of the diagonal of a C-ordered matrix, or of each in a stack."""
    return matrices.reshape(*matrices.shape[:-2], -1)[..., :: matrices.shape[-1] + 1]


def inverse(hessian: np.ndarray, multiply: Operator) -> Operator:
    """The map v ↦ H⁺v. `multiply` gives accurate products with H. `hessian` is overwritten."""
    diagonal = diagonal_of(hessian)
    if not diagonal.all():
        # The gradient is zero along with the curvature, so any positive value gives no step.
        missing = diagonal == 0
        diagonal[missing] = 1.0
        return inverse(hessian, lambda v: multiply(v) + missing * v)
    factor, failed = lapack.dpotrf(hessian.T, lower=1, clean=0)
    if failed or (factor.diagonal() ** 2 / diagonal).min() < WEAK:
        return _pseudo_inverse(hessian, multiply)
    return lambda v: lapack.dpotrs(factor, v, lower=1)[0]


def _eigh(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return interruptible(np.linalg.eigh, len(matrix) ** 3)(matrix)


def _pseudo_inverse(hessian: np.ndarray, multiply: Operator) -> Operator:
    scale = hessian.diagonal()[:, None] ** -0.5
    values, vectors = _eigh(hessian * scale * scale.T)
    vectors *= scale
    largest = values[-1]
    if (weak := values < WEAK * largest).any():
        basis = vectors[:, weak]
        products = np.array([multiply(v) for v in basis.T.copy()])
        values[weak], rotation = _eigh(products @ basis)
        vectors[:, weak] = basis @ rotation
    curved = values > FLAT * largest
    root = vectors[:, curved] / np.sqrt(values[curved])
    return lambda v: root @ (v @ root)


def relative_eigenvectors(a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Rising λ and vectors v with Av = λBv and vᵀBv = 1, where B is not weak."""
    scale = np.where(b.diagonal() > 0, b.diagonal(), np.inf)[:, None] ** -0.5
    values, vectors = _eigh(b * scale * scale.T)
    strong = values > WEAK * values[-1]
    root = scale * vectors[:, strong] / np.sqrt(values[strong])
    ratios, rotation = _eigh(root.T @ a @ root)
    return ratios, root @ rotation
