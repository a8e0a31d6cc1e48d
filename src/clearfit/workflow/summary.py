"""A fit as plain data: the same on every run, and for every form of the same table."""

from typing import Any, NamedTuple

import numpy as np

from clearfit.workflow.encoding import CategoryEncoder
from clearfit.workflow.fitting import FitResult
from clearfit.workflow.model import TableModel


class Effect(NamedTuple):
    """One term's part in a model."""

    term: str
    label: str  # The class whose score it adds to.
    coefficient: float  # In the file's units.
    size: float  # For one standard deviation of a number, or for a level against its reference.


def summarise(result: FitResult) -> dict[str, Any]:
    """The content of summary.json."""
    model, evaluation = result.model, result.evaluation
    penalised = model.estimator.penalty is not None
    return {
        "rows": len(result.table),
        "rows_used": int(result.class_counts.sum()),
        "target": model.target,
        "task": "classification",
        "classes": list(model.labels),
        "class_counts": dict(zip(model.labels, result.class_counts.tolist(), strict=True)),
        "positive": model.positive,
        "columns": {each.name: each.kind for each in model.columns if each.name != model.target},
        "references": references(model),
        "model": "logistic",
        "penalty": model.estimator.penalty if penalised else "none",
        "C": model.estimator.C if penalised else None,
        "converged": bool(model.estimator.converged_),
        "coefficients": {
            term: _by_class(model, values) for term, values in model.coefficients().items()
        },
        "validation": {
            "method": "folds" if evaluation.folds else "test file",
            "folds": evaluation.folds,
            "rows": evaluation.rows,
            "twins": evaluation.twins,
        },
        "metrics": evaluation.metrics,
        "baseline": evaluation.baseline,
        "metrics_without_twins": evaluation.without_twins,
        "confusion": evaluation.confusion.tolist(),
        "warnings": result.warnings,
    }


def references(model: TableModel) -> dict[str, str]:
    """Category → the level that its other levels are compared with."""
    return {e.name: e.reference for e in model.encoders if isinstance(e, CategoryEncoder)}


def largest_effects(model: TableModel, count: int) -> list[Effect]:
    """The terms that move a score most, each with the class that it moves most."""
    sizes = model.standard_coefficients()[:, 1:]
    terms = list(model.coefficients().items())[1:]
    labels = model.labels if model.positive is None else (model.positive,)
    effects = []
    for at in np.argsort(-abs(sizes).max(axis=0), kind="stable")[:count]:
        (term, values), score = terms[at], abs(sizes[:, at]).argmax()
        effects.append(Effect(term, labels[score], values[score], sizes[score, at]))
    return effects


def _by_class(model: TableModel, values: np.ndarray) -> float | dict[str, float]:
    if model.positive is not None:
        return float(values[0])
    return dict(zip(model.labels, values.tolist(), strict=True))
