"""A fit as plain data: the same on every run, and for every form of the same table."""

from typing import Any

from clearfit.workflow.fitting import FitResult

# Every summary has these keys. They are null unless the model's family fills them in.
_OF_A_FAMILY = (
    *("penalty", "l1_ratio", "C", "alpha", "solver", "var_smoothing", "max_depth", "k", "gamma"),
    *("zero_terms", "support_vectors", "leaves", "class_means", "importances", "rules"),
)


def summarise(result: FitResult) -> dict[str, Any]:
    """The content of summary.json."""
    model, evaluation = result.model, result.evaluation
    regression, coefficients = model.is_regression, model.coefficients()
    return {
        "rows": len(result.table),
        "rows_used": len(result.y),
        "target": model.target,
        "task": "regression" if regression else "classification",
        "classes": list(model.labels) or None,
        "class_counts": result.class_counts or None,
        "positive": model.positive,
        "columns": {each.name: each.kind for each in model.columns if each.name != model.target},
        "references": model.references,
        "model": result.recipe.name,
        "degree": result.recipe.options.degree,
        **dict.fromkeys(_OF_A_FAMILY),
        **result.recipe.summary(result),
        "calibration": model.calibration,
        "tuning": _tuning(result),
        "converged": model.converged,
        "coefficients": {term: model.by_class(values) for term, values in coefficients.items()},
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


def _tuning(result: FitResult) -> dict[str, Any] | None:
    if (tuning := result.tuning) is None:
        return None
    tried = list(tuning.tried)
    return {"method": tuning.method, "folds": tuning.folds, "tried": tried, "sample": tuning.sample}
