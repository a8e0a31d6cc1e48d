"""A fit, as the terminal shows it."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from rich.console import RenderableType
from rich.padding import Padding
from rich.table import Table

from clearfit.cli.terminal import console, visible
from clearfit.errors import counted, listed, quoted
from clearfit.workflow import FitResult, TableModel
from clearfit.workflow.metrics import Evaluation
from clearfit.workflow.outputs import MODEL_FILE, SUMMARY_FILE
from clearfit.workflow.summary import largest_effects, references

_EFFECTS_SHOWN = 10
_CLASSES_SHOWN = 10
_METRICS = {"accuracy": "Accuracy", "auc": "AUC", "log_loss": "Log loss"}
_KINDS = {"number": "Numbers", "category": "Categories", "date": "Dates", "ignored": "Ignored"}

Section = tuple[str, RenderableType]


def show_fit(result: FitResult, folder: Path) -> None:
    """Print what was read, how good the model is, and what drives it."""
    screen = console()
    for title, body in _sections(result, screen.width):
        screen.print(visible(title), style="bold")
        screen.print(Padding(body, (0, 0, 0, 2), expand=False))
        screen.print()
    saved = f"Saved {folder / MODEL_FILE} and {SUMMARY_FILE}"
    screen.print(visible(saved), soft_wrap=True)


def _sections(result: FitResult, width: int) -> Iterator[Section]:
    yield f"Read {result.table.name}", _grid(_facts(result))
    yield _metrics(result.evaluation)
    yield _confusion(result.evaluation.confusion, result.model.labels, width)
    yield _effects(result.model)
    if notes := result.notes + result.warnings:
        yield "Notes", _grid(("-", note) for note in notes)


def _grid(rows: Iterable[tuple[str, str]]) -> Table:
    grid = Table.grid(padding=(0, 1))
    grid.add_column(style="cyan", no_wrap=True, overflow="fold")
    grid.add_column(overflow="fold")
    for label, text in rows:
        grid.add_row(label, visible(text))
    return grid


def _table(header: list[str], rows: Iterable[list[str]], words: int = 1) -> Table:
    """A table whose first `words` columns hold text, and the others figures."""
    table = Table(box=None, pad_edge=False, header_style="cyan")
    for at, name in enumerate(header):
        # Folding loses nothing, and needs no ellipsis, which some consoles lack.
        table.add_column(visible(name), justify="left" if at < words else "right", overflow="fold")
    for row in rows:
        table.add_row(*map(visible, row))
    return table


def _facts(result: FitResult) -> Iterator[tuple[str, str]]:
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
    counts = zip(model.labels[:_CLASSES_SHOWN], result.class_counts, strict=False)
    classes = ", ".join(f"{quoted(label)} ({count:,})" for label, count in counts)
    more = ", ..." if len(model.labels) > _CLASSES_SHOWN else ""
    yield "Target", f"{quoted(model.target)}: {classes}{more}"
    if model.positive is not None:
        yield "Event", f"{quoted(model.positive)} (--positive changes it)"
    estimator = model.estimator
    penalty = "no penalty" if estimator.penalty is None else f"L2 penalty, C = {estimator.C:g}"
    yield "Model", f"logistic regression, {penalty}"


def _metrics(evaluation: Evaluation) -> Section:
    columns = {"Model": evaluation.metrics, "Baseline": evaluation.baseline}
    if evaluation.without_twins:
        others = counted(evaluation.rows - evaluation.twins, "row")
        columns[f"{others} with no twin"] = evaluation.without_twins
    rows = (
        [label, *("-" if each[key] is None else f"{each[key]:.4f}" for each in columns.values())]
        for key, label in _METRICS.items()
    )
    source = f"in {evaluation.folds} stratified folds" if evaluation.folds else "of the test file"
    title = f"Held-out metrics: {counted(evaluation.rows, 'row')} {source}"
    return title, _table(["", *columns], rows)


def _confusion(matrix: np.ndarray, labels: tuple[str, ...], width: int) -> Section:
    cell = len(f"{matrix.max():,}")
    needed = max(map(len, labels)) + 10 + sum(max(cell, len(label)) + 2 for label in labels)
    if len(labels) <= 3 or needed <= width:
        rows = (
            [label, *(f"{count:,}" for count in row)]
            for label, row in zip(labels, matrix, strict=True)
        )
        return "Confusion matrix: actual down, predicted across", _table(["", *labels], rows)
    mistakes = matrix - np.diag(matrix.diagonal())
    worst = np.argsort(-mistakes, axis=None, kind="stable")[:_CLASSES_SHOWN]
    pairs = zip(*np.unravel_index(worst, matrix.shape), strict=True)
    commonest = ([labels[i], labels[j], f"{mistakes[i, j]:,}"] for i, j in pairs if mistakes[i, j])
    title = f"Commonest mistakes (the confusion matrix is in {SUMMARY_FILE})"
    return title, _table(["Actual", "Predicted", "Rows"], commonest, words=2)


def _effects(model: TableModel) -> Section:
    reference_of = references(model)
    against = {
        term: f" (vs {reference_of[encoder.name]})"
        for encoder in model.encoders
        if encoder.name in reference_of
        for term in encoder.terms
    }
    binary = model.positive is not None
    rows = [
        [term + against.get(term, ""), *[label] * (not binary), f"{value:+.6g}", f"{size:+.2f}"]
        for term, label, value, size in largest_effects(model, _EFFECTS_SHOWN)
    ]
    figures = ["Coefficient", "Per SD or level"]
    if not binary:
        return "Largest effects on a class's score", _table(["Term", "Class", *figures], rows, 2)
    rows.append(["intercept", f"{model.coefficients()['intercept'][0]:+.7g}", ""])
    title = f"Largest effects on the log odds of {quoted(model.positive)}"
    return title, _table(["Term", *figures], rows)
