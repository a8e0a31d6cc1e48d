"""What was read and what was fitted, as labelled lines."""

from collections.abc import Iterator, Sequence

from clearfit.errors import counted, listed, quoted
from clearfit.workflow import FitResult
from clearfit.workflow.summary import zero_terms
from clearfit.workflow.tuning import GRID, Tuning

_CLASSES_SHOWN = 10
_KINDS = {"number": "Numbers", "category": "Categories", "date": "Dates", "ignored": "Ignored"}
_PENALTIES = {
    "l2": "L2 penalty",
    "l1": "L1 penalty",
    "elasticnet": "elastic net with an L1 share of {:g}",
    "none": "no penalty",
    "firth": "Firth's penalty",
}

Facts = Iterator[tuple[str, str]]


def facts(result: FitResult) -> Facts:
    """Each line's label and text."""
    yield from _of_table(result)
    yield from _of_target(result)
    target = "quantity" if result.recipe.regression else "label"
    yield "Task", f"the target is taken as a {target} (--task changes it)"
    yield from _of_naive_bayes(result) if result.recipe.naive_bayes else _of_linear(result)


def _of_table(result: FitResult) -> Facts:
    table, model = result.table, result.model
    size = f"{counted(len(table), 'row')}, {counted(len(table.columns), 'column')}"
    if result.missing_cells:
        size += f", {counted(result.missing_cells, 'missing cell')}"
    yield "Size", size
    if table.separator:
        header = "a header" if table.has_header else "no header"
        comma = ", decimal comma" if any(c.decimal == "comma" for c in model.columns) else ""
        yield "Format", f"{table.separator} separator, {header}, {table.encoding}{comma}"
    for kind, label in _KINDS.items():
        if names := [c.name for c in model.columns if c.kind == kind and c.name != model.target]:
            yield label, listed(names, 4)


def _of_target(result: FitResult) -> Facts:
    model, y = result.model, result.y
    if model.is_regression:
        values = f"from {y.min():,.7g} to {y.max():,.7g}, mean {y.mean():,.7g}"
    else:
        counts = [f"{quoted(label)} ({rows:,})" for label, rows in result.class_counts.items()]
        values = ", ".join(counts[:_CLASSES_SHOWN] + ["..."] * (len(counts) > _CLASSES_SHOWN))
    yield "Target", f"{quoted(model.target)}: {values}"
    if model.positive is not None:
        yield "Event", f"{quoted(model.positive)} (--positive changes it)"


def _of_naive_bayes(result: FitResult) -> Facts:
    yield "Model", "Gaussian naive Bayes"
    if tuning := result.tuning:
        origin = _origin(tuning, "Brier score", tuning.tried)
        yield "Smoothing", f"var_smoothing = {tuning.value:g}, {origin}"


def _of_linear(result: FitResult) -> Facts:
    recipe, tuning = result.recipe, result.tuning
    parts = [f"{recipe.model} regression", _PENALTIES[recipe.penalty].format(recipe.l1_ratio)]
    if recipe.degree > 1:
        parts.append(f"degree {recipe.degree} ({counted(len(result.model.terms), 'term')})")
    if recipe.solver != "auto":
        parts.append(f"solver {recipe.solver}")
    yield "Model", ", ".join(parts)
    if tuning is not None:
        alpha = f" (alpha = 1/C = {1 / tuning.value:.4g})" if recipe.regression else ""
        loss = "squared error" if recipe.regression else "log loss"
        origin = _origin(tuning, loss, GRID.tolist())
        hint = " (--C fixes it)" if tuning.folds else ""
        yield "Strength", f"C = {tuning.value:g}{alpha}, {origin}{hint}"
    if (zeros := zero_terms(result)) is not None:
        yield "Zeros", f"{zeros:,} of {counted(len(result.model.terms), 'term')}"


def _origin(tuning: Tuning, loss: str, grid: Sequence[float]) -> str:
    if tuning.method == "given":
        return "as given"
    if tuning.method == "too few rows":
        return "as the rows are too few to cross-validate it"
    where = "on a held-out fifth of the rows" if tuning.folds == 1 else f"in {tuning.folds} folds"
    edge = {grid[0]: ", the strongest tried", grid[-1]: ", the weakest tried"}.get(tuning.value, "")
    return f"chosen by {loss} {where}{edge}"
