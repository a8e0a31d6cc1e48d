"""The closed form when there are at least as many rows as columns.

Setting the gradient to zero gives b = ȳ − x̄·w and the normal equations (XᵀWX + αI)·w = XᵀWy in
centred columns. One pass makes those sums. More passes follow only if they are ill-conditioned.
"""

import numpy as np

from clearfit.linear.least_squares.factors import factorise
from clearfit.linear.least_squares.moments import Design, Moments, Solution, normal_equations
from clearfit.linear.least_squares.refinement import refined

# Up to this condition number, the normal equations alone give about twelve digits.
UNREFINED_CONDITION = 1e4


def solve(
    design: Design, moments: Moments, alpha: float, targets: slice, with_singular: bool
) -> Solution:
    """The solution for some of the targets. It is the shortest one if there are many."""
    normal = normal_equations(moments, design.fit_intercept)
    factor = factorise(design, normal, alpha)
    cross, y_mean = normal.cross[:, targets], normal.y_mean[targets]
    w, x_mean = factor.solve(cross), design.centre + normal.x_mean
    b = design.level[targets] + y_mean - x_mean @ w
    if factor.condition > UNREFINED_CONDITION:
        for k, target in enumerate(range(len(design.level))[targets]):
            w[:, k], b[k] = refined(design, normal, factor, alpha, target, w[:, k])
    spread = moments.squares[targets] - normal.total_weight * y_mean**2
    error = np.maximum(spread - np.vecdot(w, cross + alpha * w, axis=0), 0)
    if factor.spare.size:
        shortest = factor.shortest(w)
        w, b = shortest, b + x_mean @ (w - shortest)
    singular = factor.singular_values() if with_singular else None
    return Solution(w, b, len(factor.R), factor.condition, error, singular)
