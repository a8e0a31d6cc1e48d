"""Inverse Hessians of a linear objective, from exact to cheap, and what each costs.

    exact      all of H, from all rows or a sample          n·d²·K²/4 + (dK)³/6 multiplications
    pooled     one (d + 1)² matrix for all K classes         n·d²/2 + d³/6
    diagonal   each column against the intercept only        one pass

All three are the same in any units and for any centre, which is how solvers built on them need
no scaling of the data.
"""

import numpy as np

from clearfit.blocks.memory import ROW_WORK, SPARSE_ENTRY_WORK
from clearfit.linear.objective import LinearObjective
from clearfit.optim.inverse import inverse
from clearfit.optim.problem import Operator, Point

# Costs in the unit of `blocks.memory`, the time to read one dense value, as measured.
GRAM_PRODUCT_WORK = 0.1
SPARSE_GRAM_PRODUCT_WORK = 5.0
CHOLESKY_PRODUCT_WORK = 0.25  # LAPACK runs on one thread.
CALL_WORK = 200_000  # The Python around one evaluation.

# What is left of a column's curvature, at least, once the intercept has taken its share.
LEAST_OWN_CURVATURE = 1e-12
# Keeps a pooled matrix, which is no Hessian and has no products to check it, positive definite.
POOLED_DAMPING = 1e-9


def exact_inverse(
    objective: LinearObjective, point: Point, sample: LinearObjective | None = None
) -> Operator:
    """H⁻¹, with H from `sample` if given. Its flat directions are checked on all rows."""
    hessian = (sample or objective).hessian(point)
    multiply = objective.hessian_product(point)
    if objective.n_scores == 1:
        return inverse(hessian, multiply)
    # H is flat along a shift of all classes. Stiffening one class in each row of θ holds that
    # class still and changes no other step; the most curved one keeps the matrix best scaled.
    diagonal = hessian.diagonal().reshape(objective.shape)
    stiffening = np.zeros(objective.shape)
    held = np.arange(len(diagonal)), diagonal.argmax(axis=1)
    stiffening[held] = diagonal[held]
    extra = stiffening.ravel()
    hessian.reshape(-1)[:: len(hessian) + 1] += extra
    return inverse(hessian, lambda v: multiply(v) + extra * v)


def pooled_inverse(
    objective: LinearObjective, point: Point, sample: LinearObjective | None = None
) -> Operator:
    pooled = (sample or objective).pooled_hessian(point)
    diagonal = pooled.reshape(-1)[:: len(pooled) + 1]
    diagonal[:] = np.where(diagonal > 0, diagonal * (1 + POOLED_DAMPING), 1.0)
    from scipy.linalg import lapack

    factor, _ = lapack.dpotrf(pooled.T, lower=1)
    root, _ = lapack.dtrtri(factor, lower=1, overwrite_c=1)
    matrix = root.T @ root
    return lambda v: (matrix @ v.reshape(objective.shape)).ravel()


def diagonal_inverse(objective: LinearObjective, point: Point) -> Operator:
    """The inverse of H's diagonal, after centring each column on its curvature-weighted mean."""
    assert point.curvature is not None
    diagonal = point.curvature.reshape(objective.shape)
    cross = objective.intercept_curvature(point)
    cross[-1] = 0
    means = cross / np.where(diagonal[-1] > 0, diagonal[-1], 1.0)
    own = np.maximum(diagonal - means * cross, LEAST_OWN_CURVATURE * diagonal)
    scale = np.divide(1.0, own, out=np.zeros_like(own), where=own > 0)

    def solve(v: np.ndarray) -> np.ndarray:
        v = v.reshape(objective.shape)
        step = (v - means * v[-1]) * scale
        step[-1] -= np.einsum("jk,jk->k", means, step)
        return step.ravel()

    return solve


def pass_work(objective: LinearObjective) -> float:
    blocks = objective.blocks
    entries = blocks.n_entries * (SPARSE_ENTRY_WORK if blocks.is_sparse else 1)
    return (entries + blocks.n_rows * ROW_WORK) * (objective.n_scores + 1) / 2 + CALL_WORK


def hessian_work(objective: LinearObjective, pooled: bool, rows: float) -> float:
    """The cost of building and factorising an exact or pooled Hessian from so many rows."""
    blocks, n_scores = objective.blocks, objective.n_scores
    matrices = 1 if pooled else max(n_scores * (n_scores - 1) // 2, 1)
    if blocks.is_sparse:
        row = (blocks.n_entries / blocks.n_rows + 2) ** 2 / 2 * SPARSE_GRAM_PRODUCT_WORK
    else:
        row = (blocks.n_columns + 16) ** 2 / 2 * GRAM_PRODUCT_WORK
    side = objective.shape[0] if pooled else objective.size
    factorising = side**3 / 6 * CHOLESKY_PRODUCT_WORK + 20 * side**2
    return rows * (row * matrices + pass_work(objective) / blocks.n_rows / 2) + factorising
