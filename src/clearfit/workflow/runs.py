"""A fit, from the names of files or from frames to results that are ready to write."""

import os
from collections.abc import Callable, Collection
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from clearfit.errors import UserError, quoted
from clearfit.tables import ReadOptions, Table, from_frame
from clearfit.workflow.fitting import FitResult, fit_table, silent
from clearfit.workflow.options import FitOptions
from clearfit.workflow.outputs import Outcome, ReportOptions, check_folder
from clearfit.workflow.sources import credit_of, files_of, open_table
from clearfit.workflow.streaming.deciding import ScaleOptions, should_stream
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
    scale: ScaleOptions,
    progress: Callable[[str], None] = silent,
    announce: Callable[[str], None] = silent,
    on_pass: Callable[[str], None] = silent,
    test_sheet: str | None = None,
) -> tuple[FitResult, Outcome]:
    """Fit a model to `data`. `out` is only checked, so that no work is done in vain."""
    inputs = inputs_of(data, test)
    if out is not None:
        check_folder(out, inputs, report)
    names = [source_name(each) for each in (data, test) if each is not None]
    if test_sheet is None and should_stream(names, reading, scale):
        from clearfit.workflow.streaming.fitting import fit_streamed

        _check_apart(data, test)
        result = fit_streamed(str(names[0]), source_name(test), options, reading, scale, on_pass)
    else:
        table, test_table = open_tables(data, test, reading, test_sheet)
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


def open_tables(
    data: Any, test: Any, reading: ReadOptions, test_sheet: str | None = None
) -> tuple[Table, Table | None]:
    """The training table, and the test table if there is one."""
    if test is None and test_sheet is not None:
        raise UserError("--test-sheet needs --test to name the workbook.")
    table = _open(data, reading, "The frame")
    if test is None:
        return table, None
    # Titles belong to one file, so the test file's are found afresh.
    reading = replace(reading, skip=None, sheet=test_sheet or reading.sheet)
    test_table = _open(test, reading, "The test frame", table.columns)
    if test_sheet is not None and not test_table.sheet:
        raise UserError(f"{test_table.name} is not a workbook. Leave out --test-sheet.")
    if test_table.sheet == table.sheet:
        _check_apart(data, test, table.sheet)
    return table, test_table


def _check_apart(data: Any, test: Any, sheet: str = "") -> None:
    """Refuse to test on the very files that are trained on."""
    trained_on = {each.resolve() for each in inputs_of(data)}
    shared = [each.name for each in inputs_of(test) if each.resolve() in trained_on]
    name = source_name(test)
    if not (shared or (name is not None and name == source_name(data))):
        return
    what = shared[0] if shared else name
    other = "another sheet with --test-sheet" if sheet else "another file"
    raise UserError(
        f"{what}{f', sheet {quoted(sheet)},' * bool(sheet)} is also training data, so it cannot "
        f"test the model. Name {other}, or leave --test out to hold rows out."
    )


def _open(data: Any, reading: ReadOptions, title: str, known: Collection[str] = ()) -> Table:
    if (name := source_name(data)) is None:
        return from_frame(data, title).with_missing(reading.missing)
    return open_table(name, reading, known)


def _document(result: FitResult, lang: str) -> "Document":
    # Only a report needs the figures' libraries.
    from clearfit.workflow.reports import fit_document
    from clearfit.workflow.streaming.report import streamed_document

    if result.streamed:
        return streamed_document(result, result.streamed, lang)
    return fit_document(result, lang)
