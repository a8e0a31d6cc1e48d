"""What single columns reveal about clusters, from their sorted values (rows, d)."""

import numpy as np

SORTED_ROWS = 1000


def in_order(X: np.ndarray) -> np.ndarray:
    return np.sort(X[:: -(-len(X) // SORTED_ROWS)].astype(float), axis=0)


def has_two_values(values: np.ndarray) -> np.ndarray:
    """Or only one."""
    return np.count_nonzero(np.diff(values, axis=0), axis=0) <= 1


def local_variances(values: np.ndarray, count: int) -> np.ndarray:
    """The spread within one of `count` clusters, whatever lies between them. NaN if constant.

    It is the typical squared length of a stretch that holds half a cluster's rows, scaled so that
    an even column gives about its variance. Stretches of one repeated value do not count.
    """
    width = max(len(values) // (2 * count), 1)
    lengths = np.sort(np.vstack([values[width:] - values[:-width], 0 * values[:1]]), axis=0)
    middle = len(lengths) - 1 - np.count_nonzero(lengths, axis=0) // 2
    typical = lengths[middle, np.arange(values.shape[1])]
    return np.where(typical > 0, (typical * len(values) / width) ** 2 / 12, np.nan)


def split_gains(values: np.ndarray) -> np.ndarray:
    """The log likelihood a row gains if its column is cut in two, at best. Zero for two values."""
    values = values - values.mean(axis=0)
    below = np.arange(1, len(values))[:, None] / len(values)
    between = (values.cumsum(axis=0)[:-1] / len(values)) ** 2 / (below * (1 - below))
    within = np.nan_to_num(1 - between / values.var(axis=0), nan=1.0)
    entropy = -below * np.log(below) - (1 - below) * np.log(1 - below)
    gains = (-np.log(np.maximum(within, 1e-12)) / 2 - entropy).max(axis=0, initial=0)
    return gains * ~has_two_values(values)
