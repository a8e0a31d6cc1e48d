"""How good held-out predictions are, beside a baseline that ignores every predictor."""

import math
from dataclasses import dataclass, field

import numpy as np
from scipy.linalg import norm
from sklearn.metrics import accuracy_score, confusion_matrix, log_loss, roc_auc_score

from clearfit._text import Message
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
    confusion: np.ndarray | None  # (actual class, predicted class)
    twins: int
    without_twins: Metrics | None
    warnings: list[str]
    intervals: dict[str, tuple[float, float]] = field(default_factory=dict)  # 95%, by metric.
    # Class label → "precision", "recall", "f1" (None where undefined) and "support".
    by_class: dict[str, Metrics] = field(default_factory=dict)
    threshold: Message | None = None  # How it was chosen.


def evaluate(held: HeldOut) -> Evaluation:
    """Score held-out predictions."""
    y, outputs = held.y, held.outputs
    score = _of_quantities if outputs.ndim == 1 else _of_classes
    metrics, baseline, confusion = score(y, outputs), score(y, held.baseline), None
    if outputs.ndim == 2:
        classes = np.arange(outputs.shape[1])
        confusion = confusion_matrix(y, outputs.argmax(axis=1), labels=classes)
        # The baseline ranks no row above another. Its shares differ between folds only by rounding.
        baseline["auc"] = None if metrics["auc"] is None else 0.5
    twins, without_twins, warnings = int(held.has_twin.sum()), None, list(held.warnings)
    if twins >= _MANY_TWINS * len(y):
        warnings.append(
            f"{twins:,} of {len(y):,} held-out rows ({twins / len(y):.0%}) have an exact twin "
            "among the training rows, so the metrics may flatter the model on new cases."
        )
        if twins < len(y):
            without_twins = score(y[~held.has_twin], outputs[~held.has_twin])
    return Evaluation(
        len(y), held.folds, metrics, baseline, confusion, twins, without_twins, warnings
    )


def _of_quantities(y: np.ndarray, predictions: np.ndarray) -> Metrics:
    """R² is undefined if every held-out value is the same, or if it overflows."""
    error, spread = float(norm(y - predictions)), float(norm(y - y.mean()))  # It avoids overflow.
    share = error / spread if y.min() < y.max() else math.inf
    r2 = 1 - share * share
    return {"r2": r2 if math.isfinite(r2) else None, "rmse": error / math.sqrt(len(y))}


def _of_classes(y: np.ndarray, probabilities: np.ndarray) -> Metrics:
    return {
        "accuracy": float(accuracy_score(y, probabilities.argmax(axis=1))),
        "log_loss": float(log_loss(y, probabilities, labels=np.arange(probabilities.shape[1]))),
        "auc": _auc(y, probabilities),
    }


def _auc(y: np.ndarray, probabilities: np.ndarray) -> float | None:
    """With many classes, the mean AUC of each against the rest. Undefined if one class is held."""
    present = np.flatnonzero(np.bincount(y))
    if len(present) < 2:
        return None
    scored = present[1:] if probabilities.shape[1] == 2 else present
    return float(np.mean([roc_auc_score(y == code, probabilities[:, code]) for code in scored]))
