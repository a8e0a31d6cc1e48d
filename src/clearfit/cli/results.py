"""A fit, as the terminal shows it."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from rich.table import Table

from clearfit.cli.facts import facts
from clearfit.cli.terminal import Section, console, print_sections, visible
from clearfit.errors import counted
from clearfit.workflow import FitResult
from clearfit.workflow.metrics import Evaluation
from clearfit.workflow.outputs import SUMMARY_FILE
from clearfit.workflow.summary import held_out_title

_CLASSES_SHOWN = 10
METRICS = {
    "accuracy": ("Accuracy", ".4f"),
    "auc": ("AUC", ".4f"),
    "log_loss": ("Log loss", ".4f"),
    "precision": ("Precision", ".4f"),
    "recall": ("Recall", ".4f"),
    "f1": ("F1", ".4f"),
    "r2": ("R-squared", "z.4f"),
    "rmse": ("RMSE", ",.6g"),
}


def show_fit(result: FitResult, folder: Path, files: list[str]) -> None:
    """Print what to check, what was read, how good the model is, and what drives it."""
    screen = console()
    print_sections(_sections(result, screen.width))
    first, *others = (name for name in files if "/" not in name)  # Figures have a folder.
    saved = f"Saved {', '.join([str(folder / first), *others[:-1]])} and {others[-1]}"
    screen.print(visible(saved), soft_wrap=True)


def _sections(result: FitResult, width: int) -> Iterator[Section]:
    findings = [each.message for each in result.findings]
    if findings:
        yield "Findings", grid_of(("-", each) for each in findings)
    yield f"Read {result.table.name}", grid_of(facts(result))
    yield held_out_title(result), _metrics(result.evaluation, len(result.model.labels))
    if result.evaluation.confusion is not None:
        yield _confusion(result.evaluation.confusion, result.model.labels, width)
    for exhibit in result.recipe.findings(result):
        yield exhibit.title, table_of(exhibit.header, exhibit.rows, exhibit.words)
    if notes := [each for each in result.notes + result.warnings if each not in findings]:
        yield "Notes", grid_of(("-", note) for note in notes)


def grid_of(rows: Iterable[tuple[str, str]]) -> Table:
    grid = Table.grid(padding=(0, 1))
    grid.add_column(style="cyan", no_wrap=True, overflow="fold")
    grid.add_column(overflow="fold")
    for label, text in rows:
        grid.add_row(label, visible(text))
    return grid


def table_of(header: list[str], rows: Iterable[list[str]], words: int = 1) -> Table:
    """A table whose first `words` columns hold text, and the others figures."""
    table = Table(box=None, pad_edge=False, header_style="cyan")
    for at, name in enumerate(header):
        # Folding loses nothing, and needs no ellipsis, which some consoles lack.
        table.add_column(visible(name), justify="left" if at < words else "right", overflow="fold")
    for row in rows:
        table.add_row(*map(visible, row))
    return table


def _metrics(evaluation: Evaluation, classes: int) -> Table:
    header = ["", "Model", "95% interval", "Baseline"]
    others = [evaluation.baseline]
    if evaluation.without_twins:
        header.append(f"{counted(evaluation.rows - evaluation.twins, 'row')} with no twin")
        others.append(evaluation.without_twins)
    rows = []
    for key, (label, form) in METRICS.items():
        if key in evaluation.metrics:
            is_mean = classes > 2 and key in ("precision", "recall", "f1")
            ends = " to ".join(f"{end:{form}}" for end in evaluation.intervals.get(key, ()))
            value, *beside = (
                "-" if each[key] is None else f"{each[key]:{form}}"
                for each in (evaluation.metrics, *others)
            )
            rows.append([label + ", mean" * is_mean, value, ends or "-", *beside])
    return table_of(header, rows)


def _confusion(matrix: np.ndarray, labels: tuple[str, ...], width: int) -> Section:
    cell = len(f"{matrix.max():,.10g}")
    needed = max(map(len, labels)) + 10 + sum(max(cell, len(label)) + 2 for label in labels)
    if len(labels) <= 3 or needed <= width:
        rows = (
            [label, *(f"{count:,.10g}" for count in row)]
            for label, row in zip(labels, matrix, strict=True)
        )
        return "Confusion matrix: actual down, predicted across", table_of(["", *labels], rows)
    mistakes = matrix - np.diag(matrix.diagonal())
    worst = np.argsort(-mistakes, axis=None, kind="stable")[:_CLASSES_SHOWN]
    pairs = zip(*np.unravel_index(worst, matrix.shape), strict=True)
    commonest = (
        [labels[i], labels[j], f"{mistakes[i, j]:,.10g}"] for i, j in pairs if mistakes[i, j]
    )
    title = f"Commonest mistakes (the confusion matrix is in {SUMMARY_FILE})"
    return title, table_of(["Actual", "Predicted", "Rows"], commonest, words=2)
