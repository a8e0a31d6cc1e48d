"""How good held-out predictions are, beside a baseline that ignores every predictor."""

from dataclasses import dataclass

import numpy as np
from sklearn.metrics import accuracy_score, confusion_matrix, log_loss, roc_auc_score

from clearfit.workflow.validation import HeldOut

# With this share of held-out rows repeated in training, the others are also scored alone.
_MANY_TWINS = 0.05

Metrics = dict[str, float | None]


@dataclass(frozen=True)
class Evaluation:
    """Metrics over all held-out rows together."""

    rows: int
    folds: int | None  # None for a test file.
    metrics: Metrics
    baseline: Metrics
    confusion: np.ndarray  # (actual class, predicted class)
    twins: int
    without_twins: Metrics | None
    warnings: list[str]


def evaluate(held: HeldOut) -> Evaluation:
    """Score held-out predictions."""
    y, probabilities = held.y, held.probabilities
    metrics = _scores(y, probabilities) | {"auc": _auc(y, probabilities)}
    # The baseline ranks no row above another. Its shares differ between folds only by rounding.
    baseline = _scores(y, held.priors) | {"auc": None if metrics["auc"] is None else 0.5}
    classes = np.arange(probabilities.shape[1])
    confusion = confusion_matrix(y, probabilities.argmax(axis=1), labels=classes)
    twins, without_twins, warnings = int(held.has_twin.sum()), None, list(held.warnings)
    if twins >= _MANY_TWINS * len(y):
        warnings.append(
            f"{twins:,} of {len(y):,} held-out rows ({twins / len(y):.0%}) have an exact twin "
            "among the training rows, so the metrics may flatter the model on new cases."
        )
        if twins < len(y):
            others = y[~held.has_twin], probabilities[~held.has_twin]
            without_twins = _scores(*others) | {"auc": _auc(*others)}
    return Evaluation(
        len(y), held.folds, metrics, baseline, confusion, twins, without_twins, warnings
    )


def _scores(y: np.ndarray, probabilities: np.ndarray) -> Metrics:
    return {
        "accuracy": float(accuracy_score(y, probabilities.argmax(axis=1))),
        "log_loss": float(log_loss(y, probabilities, labels=np.arange(probabilities.shape[1]))),
    }


def _auc(y: np.ndarray, probabilities: np.ndarray) -> float | None:
    """With many classes, the mean AUC of each against the rest. Undefined if one class is held."""
    present = np.flatnonzero(np.bincount(y))
    if len(present) < 2:
        return None
    scored = present[1:] if probabilities.shape[1] == 2 else present
    return float(np.mean([roc_auc_score(y == code, probabilities[:, code]) for code in scored]))
