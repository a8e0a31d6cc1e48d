"""Probabilities from scores, which never contradict the predicted class.

For each pair, a sigmoid is fitted to scores from five folds (Platt, 1999). The pairs' probabilities
are coupled by the second method of Wu, Lin and Weng (2004). Where the likeliest class is then not
the predicted one, the nearest probabilities that agree are used instead.
"""

import numpy as np
from scipy.special import expit

from clearfit.svm import platt, small
from clearfit.svm.pairs import Solver, pair_indices

FOLDS = 5
LEAST_PROBABILITY = 1e-7  # Of a pair, which keeps the coupling's equations solvable.
EDGE = 1e-9  # By which the predicted class stays ahead.
MOST_COPIES = 1e9


def fit_sigmoid(
    solver: Solver, rows: np.ndarray, bounds: np.ndarray, copies: np.ndarray
) -> tuple[float, float]:
    """A and B of `platt.sigmoid`. A variable's `copies` are dealt to the folds in turn."""
    if not len(rows) or bounds[0] * bounds[-1] > 0:
        return 0.0, 0.0
    copies = copies.round().clip(1, MOST_COPIES).astype(np.int64)
    ends = copies.cumsum() + np.arange(FOLDS)[:, None]
    shares = (ends // FOLDS - (ends - copies) // FOLDS) / copies  # (folds, rows): held out.
    held = shares.nonzero()
    scores = _fold_scores(solver, rows, bounds, shares)[held]
    weight = abs(bounds * shares)[held]
    return platt.sigmoid(scores, bounds[held[1]] > 0, (copies * shares)[held], weight)


def _fold_scores(
    solver: Solver, rows: np.ndarray, bounds: np.ndarray, shares: np.ndarray
) -> np.ndarray:
    """(folds, rows), valid where a row has a share in the fold."""
    kept = bounds * (1 - shares)
    scores = small.fold_scores(solver.gram, rows, kept, solver.settings)
    for fold in np.isnan(scores[:, 0]).nonzero()[0]:
        seen, held = shares[fold] < 1, shares[fold] > 0
        beta, intercept, *_ = solver.solve(rows[seen], kept[fold, seen])
        sums = solver.gram.sums(beta[None], rows[seen], rows[held], solver.settings.threads)
        scores[fold, held] = sums[0] + intercept
    return scores


def probabilities(
    scores: np.ndarray, A: np.ndarray, B: np.ndarray, present: np.ndarray
) -> np.ndarray:
    """(rows, K) from scores (pairs, rows). A class that is not `present` gets zero."""
    first, second = pair_indices(len(present))
    used, count = present[first] & present[second], int(present.sum())
    logits = -(scores.T * A + B)[:, used]
    result = np.zeros((len(logits), len(present)))
    if count == 2:
        result[:, present] = expit(logits * [1, -1])
    else:
        result[:, present] = _coupled(
            expit(logits).clip(LEAST_PROBABILITY, 1 - LEAST_PROBABILITY), count
        )
    return result


def _coupled(pairwise: np.ndarray, count: int) -> np.ndarray:
    """The p with Σp = 1 that minimises Σ (r_ji·p_i − r_ij·p_j)²."""
    (first, second), every = pair_indices(count), np.arange(count)
    r = np.zeros((len(pairwise), count, count))
    r[:, first, second], r[:, second, first] = pairwise, 1 - pairwise
    Q = -r * r.transpose(0, 2, 1)
    Q[:, every, every] = (r * r).sum(axis=1)
    # Adding a constant to Q changes nothing where Σp = 1, and makes it invertible.
    p = np.linalg.solve(Q + 1, np.ones((count, 1)))[:, :, 0].clip(min=np.finfo(float).tiny)
    return p / p.sum(axis=1, keepdims=True)


def agreeing(p: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """Where other classes lead the predicted one, level it with them, and put it just ahead."""
    wrong = np.flatnonzero(p.argmax(axis=1) != predicted)
    rest, at = p[wrong], (np.arange(len(wrong)), predicted[wrong])
    own, rest[at] = rest[at], 0.0
    leaders = -np.sort(-rest, axis=1)
    level = ((own[:, None] + leaders.cumsum(axis=1)) / np.arange(2, p.shape[1] + 2)).max(axis=1)
    rest = np.minimum(rest, level[:, None])
    rest[at] = level + EDGE * (1 + own)  # The edge keeps these rows in their order.
    p[wrong] = rest / rest.sum(axis=1, keepdims=True)
    return p
