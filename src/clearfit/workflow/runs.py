"""`clearfit fit`, from names of files to written results."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from clearfit.errors import UserError
from clearfit.tables import ReadOptions
from clearfit.workflow import outputs
from clearfit.workflow.fitting import FitResult, fit_table
from clearfit.workflow.options import FitOptions
from clearfit.workflow.sources import files_of, open_table
from clearfit.workflow.summary import summarise


def run_fit(
    data: str,
    test: str | None,
    out: Path | None,
    options: FitOptions,
    reading: ReadOptions,
    progress: Callable[[str], None],
    announce: Callable[[str], None],
) -> tuple[FitResult, Path]:
    """Fit a model to `data`, and return the result and the folder that it was saved in."""
    inputs = files_of(data) + (files_of(test) if test is not None else [])
    if data == test == "-":
        raise UserError("Standard input can be read only once. Give --test a file.")
    if out is not None:
        outputs.check_folder(out, inputs)
    table = open_table(data, reading)
    # Titles belong to one file, so the test file's are found afresh.
    test_table = open_table(test, replace(reading, skip=None), table.columns) if test else None
    result = fit_table(table, options, reading, test_table, progress, announce)
    folder = out or outputs.folder_for(data)
    outputs.write_fit(folder, result.model, summarise(result))
    return result, folder
