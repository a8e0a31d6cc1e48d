"""Where EM starts: from k-means in units that the data choose, tried out on a sample.

Standardising hides clusters, because the columns that separate them have the widest spread and
shrink most. So k-means runs twice, on standardised columns and then in units of the spread within
clusters: the first run's, or those that single columns show. A short climb from each decides.
"""

from dataclasses import replace

import numpy as np

from clearfit.cluster import seeding
from clearfit.mixture.climb import Climb, climb
from clearfit.mixture.em import EM, EMPTY, Mixture

METHODS = ("kmeans", "k-means++", "random", "random_from_data")

SHARP = 1e-12  # Gaussians with this share of the columns' variance assign rows outright.
ROWS_PER_COLUMN = 12  # In the sample, for each component with a matrix.
LEAST_SAMPLE = 4000
LEAST_WITHIN = 1e-4  # Of a column's variance, when that within clusters sets its units.
SAME_UNITS = 1.2
TELLING = 4.0  # A column whose values bunch this much more tightly than another's holds clusters.
SORTED_ROWS = 1000
TRIAL_STEPS = 2
SAMPLE_TOL, SAMPLE_ITERATIONS = 1e-4, 30
RANDOM_NUDGE = 0.1  # Standard deviations.


def around(em: EM, means: np.ndarray, variances: np.ndarray | None = None) -> Mixture:
    """The mixture of the groups that form when each row joins its nearest mean."""
    narrow = SHARP * (_units(em) if variances is None else variances)
    spreads = np.array([np.diag(narrow) if em.has_matrices else narrow] * len(means))
    mixture = em.step(Mixture(np.full(len(means), 1 / len(means)), means, spreads))[1]
    return mixture._replace(
        spreads=np.maximum(mixture.spreads, spreads, where=spreads > 0, out=mixture.spreads.copy())
    )


class Starter:
    def __init__(self, em: EM, whole: Mixture, count: int, random: np.random.RandomState) -> None:
        """`whole` is the single Gaussian of all rows."""
        self._em, self._whole, self._count, self._random = em, whole, count, random
        per_component = ROWS_PER_COLUMN * len(em.variances) if em.kind == "full" else 0
        size = max(seeding.sample_size(count), per_component * count, LEAST_SAMPLE)
        self._work = whole.gaussians().work() * count
        self._sample = seeding.draw_sample(em.blocks, em.total_weight, size, self._work)
        self._has_far_rows = False

    def start(self, method: str, accelerate: bool) -> Mixture:
        em, count, random = self._em, self._count, self._random
        if method == "random":
            weights, means, spreads = (part.repeat(count, axis=0) for part in self._whole[:3])
            nudges = RANDOM_NUDGE * np.sqrt(em.variances) * random.standard_normal(means.shape)
            return em.constrained(weights, means + nudges, spreads)
        if method == "random_from_data":
            return around(em, seeding.random_rows(self._sample, count, random))
        scale = _units(em) ** -0.5
        centres = seeding.greedy_centres(self._sample, count, random, scale)
        if method == "k-means++":
            return around(em, centres / scale)
        if not self._has_far_rows:
            self._sample = seeding.with_far_rows(
                self._sample, em.blocks, centres, scale, self._work
            )
            self._has_far_rows = True
        return self._from_k_means(centres, scale, accelerate)

    def _from_k_means(self, centres: np.ndarray, scale: np.ndarray, accelerate: bool) -> Mixture:
        sample, random = self._sample, self._random
        em = replace(self._em, blocks=sample.blocks, total_weight=sample.weight.sum())
        run = seeding.improved(sample, centres, random, scale)
        starts = [around(em, run.centres / scale)]
        within = np.maximum(np.average(run.groups.variances, 0, run.groups.weights), LEAST_WITHIN)
        local = _local_variances(sample.X, self._count) * scale**2
        local = np.nan_to_num(local, nan=np.nanmax(local, initial=0))  # Constant columns.
        if local.max() > TELLING * local.min():
            within = np.maximum((local / local.max()) ** 2, LEAST_WITHIN)  # Squared, to outweigh noise.
        if em.kind != "spherical" and within.max() > SAME_UNITS * within.min():
            scale = scale / np.sqrt(within)
            centres = seeding.greedy_centres(sample, self._count, random, scale)
            again = seeding.improved(sample, centres, random, scale)
            if not np.allclose(np.sort(again.groups.weights), np.sort(run.groups.weights), 1e-12):
                starts.append(around(em, again.centres / scale, scale**-2))
        best = starts[0]
        if len(starts) > 1:
            best = max(
                starts, key=lambda start: merit(climb(em, start, 0, TRIAL_STEPS), self._whole)
            )
        if not accelerate or len(sample.weight) >= self._em.blocks.n_rows:
            return best
        further = climb(em, best, SAMPLE_TOL, SAMPLE_ITERATIONS).mixture
        # A component may shrink onto a few heavy rows of a sample, and never open up again.
        return best if len(collapsed(further, self._whole)) else further


def collapsed(mixture: Mixture, whole: Mixture) -> np.ndarray:
    """The components that are empty, or flat in more directions than the data themselves."""
    return np.flatnonzero((mixture.pinched > whole.pinched) | (mixture.weights <= EMPTY))


def merit(result: Climb, whole: Mixture) -> tuple[int, float]:
    """A collapsed component's likelihood is as high as the floor lets it be, so it comes second."""
    return -len(collapsed(result.mixture, whole)), result.likelihoods[-1]


def _local_variances(X: np.ndarray, count: int) -> np.ndarray:
    """The typical squared length of a stretch of each column that holds half a cluster's rows.

    A column of a few repeated values gets the length of its smallest step.
    """
    values = np.sort(X[:: -(-len(X) // SORTED_ROWS)], axis=0).astype(float)
    width = max(len(values) // (2 * count), 1)
    lengths = values[width:] - values[:-width] if len(values) > 1 else values * 0
    steps = np.where(lengths > 0, lengths, np.inf).min(axis=0)
    return np.maximum(np.median(lengths, axis=0), np.where(steps < np.inf, steps, np.nan)) ** 2


def _units(em: EM) -> np.ndarray:
    """A spherical model has chosen the user's units."""
    return (
        np.full_like(em.variances, em.variances.mean()) if em.kind == "spherical" else em.variances
    )
