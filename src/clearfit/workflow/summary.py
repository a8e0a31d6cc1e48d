"""A fit as plain data: the same on every run, and for every form of the same table."""

from typing import Any, NamedTuple

import numpy as np

from clearfit.workflow.encoding import CategoryEncoder
from clearfit.workflow.fitting import FitResult
from clearfit.workflow.model import TableModel


class Effect(NamedTuple):
    """One term's part in a model."""

    term: str
    label: str  # The class whose score it adds to, if there are several scores.
    coefficient: float  # In the file's units.
    size: float  # For one standard deviation of a number, or for a level against its reference.


def summarise(result: FitResult) -> dict[str, Any]:
    """The content of summary.json."""
    model, evaluation = result.model, result.evaluation
    regression, coefficients = model.is_regression, model.coefficients()
    means = model.class_means()
    return {
        "rows": len(result.table),
        "rows_used": len(result.y),
        "target": model.target,
        "task": "regression" if regression else "classification",
        "classes": list(model.labels) or None,
        "class_counts": result.class_counts or None,
        "positive": model.positive,
        "columns": {each.name: each.kind for each in model.columns if each.name != model.target},
        "references": references(model),
        **_settings(result),
        "converged": model.converged,
        "zero_terms": zero_terms(result),
        "coefficients": {term: _by_class(model, values) for term, values in coefficients.items()},
        "class_means": {term: _by_class(model, row) for term, row in means.items()} or None,
        "validation": {
            "method": "folds" if evaluation.folds else "test file",
            "folds": evaluation.folds,
            "rows": evaluation.rows,
            "twins": evaluation.twins,
        },
        "metrics": evaluation.metrics,
        "baseline": evaluation.baseline,
        "metrics_without_twins": evaluation.without_twins,
        "confusion": None if evaluation.confusion is None else evaluation.confusion.tolist(),
        "warnings": result.warnings,
    }


def _settings(result: FitResult) -> dict[str, Any]:
    recipe, tuning = result.recipe, result.tuning
    how = tuning and {"method": tuning.method, "folds": tuning.folds, "tried": list(tuning.tried)}
    linear = {
        "penalty": recipe.penalty,
        "l1_ratio": recipe.l1_ratio if tuning else None,
        "C": tuning.value if tuning else None,
        "alpha": 1 / tuning.value if tuning and recipe.regression else None,
        "solver": recipe.solver,
    }
    return {
        "model": recipe.model,
        "degree": recipe.degree,
        **(dict.fromkeys(linear) if recipe.naive_bayes else linear),
        "var_smoothing": tuning.value if tuning and recipe.naive_bayes else None,
        "tuning": how,
    }


def zero_terms(result: FitResult) -> int | None:
    """How many terms an L1 penalty took out of every score. None without such a penalty."""
    if not result.recipe.l1_ratio:
        return None
    _, *slopes = result.model.coefficients().values()
    return sum(not values.any() for values in slopes)


def references(model: TableModel) -> dict[str, str]:
    """Category → the level that its other levels are compared with."""
    return {e.name: e.reference for e in model.encoders if isinstance(e, CategoryEncoder)}


def largest_effects(result: FitResult, count: int) -> list[Effect]:
    """The terms that move a score most, each with the class that it moves most."""
    model = result.model
    sizes = model.standard_coefficients()[:, 1:]
    slopes = np.array(list(model.coefficients().values())[1:]).T
    terms, labels = model.terms, list(model.labels) if len(sizes) > 1 else [""]
    if lone := lone_classes(result):
        kept = [label not in lone for label in labels]
        labels = [label for label in labels if label not in lone]
        # Only differences between scores matter, so those that remain are centred on each other.
        sizes, slopes = (each[kept] - each[kept].mean(axis=0) for each in (sizes, slopes))
    largest, scores = abs(sizes).max(axis=0), abs(sizes).argmax(axis=0)
    return [
        Effect(terms[at], labels[scores[at]], slopes[scores[at], at], sizes[scores[at], at])
        for at in np.argsort(-largest, kind="stable")[:count]
        if slopes[:, at].any()
    ]


def widest_gaps(model: TableModel, count: int) -> list[str]:
    """The terms whose class means lie furthest apart, in naive Bayes's own standard deviations."""
    fitted, terms = model.estimator, model.terms
    shares = fitted.class_prior_
    between = shares @ (fitted.theta_ - shares @ fitted.theta_) ** 2
    order = np.argsort(-between / (shares @ fitted.var_), kind="stable")
    return [terms[at] for at in order[:count]]


def lone_classes(result: FitResult) -> list[str]:
    """Classes of one row, whose effects are noise, provided that two others remain."""
    counts = result.class_counts
    lone = [label for label, rows in counts.items() if rows == 1]
    return lone if len(counts) - len(lone) >= 2 else []


def _by_class(model: TableModel, values: np.ndarray) -> float | dict[str, float]:
    if len(values) == 1:
        return float(values[0])
    return dict(zip(model.labels, values.tolist(), strict=True))
