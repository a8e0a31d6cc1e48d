"""A fit, from the names of files or from frames to results that are ready to write."""

import os
from collections.abc import Callable, Collection
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from clearfit.errors import UserError
from clearfit.tables import ReadOptions, Table, from_frame
from clearfit.workflow.fitting import FitResult, fit_table, silent
from clearfit.workflow.options import FitOptions
from clearfit.workflow.outputs import Outcome, ReportOptions, check_folder
from clearfit.workflow.sources import credit_of, files_of, open_table
from clearfit.workflow.summary import describe, summarise

if TYPE_CHECKING:
    from clearfit.report.document import Document


def run_fit(
    data: Any,
    test: Any,
    out: Path | None,
    options: FitOptions,
    reading: ReadOptions,
    report: ReportOptions,
    progress: Callable[[str], None] = silent,
    announce: Callable[[str], None] = silent,
) -> tuple[FitResult, Outcome]:
    """Fit a model to `data`. `out` is only checked, so that no work is done in vain."""
    inputs = inputs_of(data, test)
    if out is not None:
        check_folder(out, inputs, report)
    table, test_table = open_tables(data, test, reading)
    result = fit_table(table, options, reading, test_table, progress, announce)
    result = replace(result, credit=credit_of(source_name(data) or ""))
    document = partial(_document, result)
    return result, Outcome(
        result.model, summarise(result), describe(result), document, report, inputs
    )


def source_name(data: Any) -> str | None:
    """A path or a name such as sample:iris, as text. None for a frame."""
    return os.fspath(data) if isinstance(data, str | os.PathLike) else None


def inputs_of(*sources: Any) -> list[Path]:
    """The files that would be read."""
    names = [name for each in sources if (name := source_name(each)) is not None]
    if names.count("-") > 1:
        raise UserError("Standard input can be read only once. Give --test a file.")
    return [path.absolute() for name in names for path in files_of(name)]


def open_tables(data: Any, test: Any, reading: ReadOptions) -> tuple[Table, Table | None]:
    """The training table, and the test table if there is one."""
    table = _open(data, reading, "The frame")
    if test is None:
        return table, None
    # Titles belong to one file, so the test file's are found afresh.
    return table, _open(test, replace(reading, skip=None), "The test frame", table.columns)


def _open(data: Any, reading: ReadOptions, title: str, known: Collection[str] = ()) -> Table:
    if (name := source_name(data)) is None:
        return from_frame(data, title).with_missing(reading.missing)
    return open_table(name, reading, known)


def _document(result: FitResult, lang: str) -> "Document":
    # Only a report needs the figures' libraries.
    from clearfit.workflow.reports import fit_document

    return fit_document(result, lang)
