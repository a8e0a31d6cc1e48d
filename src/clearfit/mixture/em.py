"""One EM step for a mixture Σ π_k·N(μ_k, Σ_k).

    E    r_ik = P(component k | x_i)
    M    π_k = Σᵢ r_ik / N,    μ_k and Σ_k = the mean and covariance of the rows, weighted by r_ik

Covariances are kept above a `Floor`. An explicit `reg_covar` is first added to their diagonals.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from clearfit._gaussians import densities
from clearfit._gaussians.densities import Gaussians
from clearfit._runtime.long_calls import interruptible, upper_inverse
from clearfit.blocks import Blocks
from clearfit.mixture.floor import Floor

KINDS = ("full", "tied", "diag", "spherical")
EMPTY = 1e-15  # A component with less of the weight keeps its place.


class Mixture(NamedTuple):
    weights: np.ndarray  # (K,)
    means: np.ndarray  # (K, d)
    spreads: np.ndarray  # Covariances (K, d, d), or variances (K, d); repeated if shared.
    pinched: np.ndarray = np.zeros(1, int)  # In how many directions the floor holds each open.

    def gaussians(self) -> Gaussians:
        return Gaussians.of(self.weights, self.means, whiteners(self.spreads))


def whiteners(spreads: np.ndarray) -> np.ndarray:
    """Lower-triangular or diagonal W with WᵀW = Σ⁻¹."""
    if spreads.ndim == 2:
        return spreads**-0.5
    scales = spreads.diagonal(axis1=1, axis2=2)[:, None, :] ** -0.5
    cholesky = interruptible(np.linalg.cholesky, spreads.size * spreads.shape[1])
    factors = cholesky(spreads * scales * scales.swapaxes(1, 2))
    return np.array([upper_inverse(each.T).T for each in factors]) * scales


@dataclass(frozen=True)
class EM:
    blocks: Blocks
    total_weight: float
    kind: str
    variances: np.ndarray  # Of the columns, with 1 for a constant one.
    reg_covar: float | None = None
    floor: Floor | None = None

    @property
    def has_matrices(self) -> bool:
        return self.kind in ("full", "tied")

    def likelihood(self, mixture: Mixture) -> float:
        """The mean log likelihood of a row."""
        summed, _ = self.blocks.sum(densities.block_sums, mixture.gaussians(), densities.LIKELIHOOD)
        return summed / self.total_weight

    def step(self, mixture: Mixture) -> tuple[float, Mixture]:
        """The likelihood of `mixture`, and the next one. Bad rows raise FloatingPointError."""
        summed, sums = self.blocks.sum(densities.block_sums, mixture.gaussians(), densities.SUMS)
        if not np.isfinite(summed):
            raise FloatingPointError
        counts = sums[:, 0, 0]
        alive = counts > EMPTY * self.total_weight
        sums = sums[:, :, : len(self.variances)] / np.where(alive, counts, np.inf)[:, None, None]
        shift, squares = sums[:, 1], sums[:, 2:]
        if self.has_matrices:
            lower = np.tril(squares - shift[:, :, None] * shift[:, None, :])
            spreads = lower + np.tril(lower, -1).swapaxes(1, 2)
        else:
            spreads = squares[:, 0] - shift * shift
        spreads[~alive] = mixture.spreads[~alive]
        if self.reg_covar:
            spreads[alive] += self.reg_covar * (np.eye(shift.shape[1]) if self.has_matrices else 1)
        return summed / self.total_weight, self.constrained(counts, mixture.means + shift, spreads)

    def shared(self, weights: np.ndarray, spreads: np.ndarray) -> np.ndarray:
        """The mean over what this kind makes equal. A tied result has one entry."""
        if self.kind == "spherical":
            return np.broadcast_to(spreads.mean(axis=1, keepdims=True), spreads.shape)
        return np.tensordot(weights, spreads, 1)[None] if self.kind == "tied" else spreads

    def constrained(self, counts: np.ndarray, means: np.ndarray, spreads: np.ndarray) -> Mixture:
        """The nearest mixture of this kind that respects the floor."""
        weights = counts / counts.sum()
        spreads = self.shared(weights, spreads)
        if self.floor is None:
            return Mixture(weights, means, spreads)
        spreads, pinched = self.floor.applied(spreads)
        if self.kind == "tied":
            spreads, pinched = spreads.repeat(len(means), axis=0), pinched.repeat(len(means))
        return Mixture(weights, means, spreads, pinched)
