"""The tables that the commands print."""

from collections.abc import Iterable

from rich.table import Table

from clearfit.cli.terminal import visible

# Each metric's label and format.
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


def bullets(items: Iterable[str]) -> Table:
    return grid_of(("-", each) for each in items)
