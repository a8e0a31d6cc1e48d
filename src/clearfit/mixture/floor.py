"""The least that a component may spread.

The likelihood of a component that shrinks onto a few rows has no bound. So no covariance may be
narrower, in any direction, than a tiny share of a reference: the data's own covariance. A column
whose variance comes from the gaps between clusters, or from a code such as 999999, is measured
within clusters instead. Raising the eigenvalues below the floor is the exact M step under this
constraint, so the likelihood still never falls.
"""

from typing import NamedTuple

import numpy as np

from clearfit._runtime.long_calls import interruptible
from clearfit.mixture import columns

SHARE = 1e-8
LEAST_SHARE = 1e-14  # Beside an explicit `reg_covar`, where rounding would break a factorisation.
ROUNDING = 2e-15  # Of a correlation matrix's largest eigenvalue: anything smaller may be zero.
# A component easily gets only one of an indicator's values. With a floor as low as SHARE it would
# then take every other component's rows, so there the floor is this share.
TWO_VALUED = 1e-2
GAPPED = 1e-3  # A column is measured within clusters if they have less than this of its variance.


def reference_variances(values: np.ndarray, variances: np.ndarray, count: int) -> np.ndarray:
    """From the sorted `values` of some rows, and the columns' variances over all rows."""
    local = columns.local_variances(values, count)
    reference = np.where(local < GAPPED * variances, local, variances)
    return np.where(columns.has_two_values(values), variances * TWO_VALUED / SHARE, reference)


class Floor(NamedTuple):
    share: float
    variances: np.ndarray  # The reference's diagonal.
    root: np.ndarray  # R with RRᵀ the reference, or empty if there are no matrices.
    inverse_root: np.ndarray
    flat: int  # The directions in which the data themselves do not vary.

    @classmethod
    def of(
        cls, share: float, variances: np.ndarray, reference: np.ndarray, spread: np.ndarray
    ) -> "Floor":
        """`spread` is the data's covariance or its diagonal; `variances` is that without zeros."""
        if spread.ndim == 1:
            flat = np.count_nonzero(spread < ROUNDING * variances)
            return cls(share, reference, np.empty(0), np.empty(0), int(flat))
        scales = np.sqrt(variances)
        eigh = interruptible(np.linalg.eigh, len(spread) ** 3)
        values, vectors = eigh(spread / scales / scales[:, None])
        is_flat = values < ROUNDING * max(values[-1], 1) * np.sqrt(len(values))
        widths, scales = np.sqrt(np.where(is_flat, 1.0, values)), np.sqrt(reference)[:, None]
        root, inverse = scales * vectors * widths, (vectors / widths / scales).T
        return cls(share, reference, root, inverse, int(is_flat.sum()))

    def applied(self, spreads: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The spreads raised to the floor, and in how many directions each had to be."""
        if spreads.ndim == 2:
            least = self.share * self.variances
            return np.maximum(spreads, least), (spreads < least).sum(axis=1)
        return interruptible(self._applied_to_matrices, spreads.size * len(self.root))(spreads)

    def _applied_to_matrices(self, spreads: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        # A wide component's own rounding may be above the floor.
        own = LEAST_SHARE * spreads.diagonal(axis1=1, axis2=2)[:, None] * np.eye(len(self.root))
        try:
            np.linalg.cholesky(spreads - self.share * self.root @ self.root.T - own)
            return spreads, np.zeros(len(spreads), int)
        except np.linalg.LinAlgError:
            values, vectors = np.linalg.eigh(self.inverse_root @ spreads @ self.inverse_root.T)
        lift = np.maximum(self.share - values, 0)
        directions = self.root @ vectors
        raised = (directions * lift[:, None, :]) @ directions.swapaxes(1, 2)
        return spreads + (raised + raised.swapaxes(1, 2)) / 2 + own, np.count_nonzero(lift, axis=1)
