"""`clearfit predict`, from names of files to written results."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl

from clearfit.errors import UserError
from clearfit.persistence import replacing
from clearfit.persistence.places import check_output, writing_to
from clearfit.tables import ReadOptions, Table
from clearfit.tables.writing import write_csv, write_parquet
from clearfit.workflow.model import TableModel
from clearfit.workflow.scoring.explaining import check_explainable, largest_contributions
from clearfit.workflow.scoring.outputs import kept_names, open_model, output_names
from clearfit.workflow.sources import files_of, open_table

# Names that promise a format which is not written. Any other name but Parquet's gets CSV.
_OTHER_FORMATS = """.xlsx .xlsm .xlsb .xls .ods .tsv .tab .json .jsonl .ndjson .xml .html .htm .pdf
.docx .arff .svm .libsvm .svmlight .pq .feather .arrow .ipc .avro .orc .h5 .hdf5 .npy .npz .pkl
.pickle .mat .rds .sav .dta .sql .db .sqlite .duckdb .clearfit .gz .bz2 .xz .zst .zip .7z .tar"""


@dataclass(frozen=True)
class Predictions:
    """The columns to write. They have a row for each row of a table, in its order."""

    columns: dict[str, pl.Series]
    warnings: list[str]

    def __len__(self) -> int:
        return len(self.columns["prediction"])

    def save(self, path: Path) -> int:
        """Write Parquet or CSV, as the name says. Returns how many cells were escaped."""
        with writing_to(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            with replacing(path) as file:
                if path.suffix.lower() != ".parquet":
                    return write_csv(self.columns, file, for_excel=True)
                write_parquet(self.columns, file)
                return 0


def run_predict(
    path: Path,
    data: str,
    out: Path | None,
    reading: ReadOptions,
    keep: Sequence[str] = (),
    top: int | None = None,
) -> Predictions:
    """Score `data` with a saved model. `top` is how many contributions to give for each row."""
    model, path = open_model(path)
    notes = [] if top is None else check_explainable(model, top)
    if out is not None:
        check_output(out, [path, *files_of(data)])
        _check_format(out)
    # Kept cells are taken before any spelling of a missing cell is blanked.
    raw = open_table(data, replace(reading, missing=()), [c.name for c in model.columns])
    kept = _kept_cells(raw, model, keep)
    table = model.align(raw.with_missing(reading.missing))
    readings = model.read(table, reading)
    outputs = model.outputs(readings.values)
    columns = dict(zip(output_names(model), _predicted(model, outputs), strict=True))
    if top is not None:
        columns |= largest_contributions(model, table, readings.values, outputs, top)
    names, renamed = kept_names(list(kept), columns)
    columns = {names[name]: cells for name, cells in kept.items()} | columns
    return Predictions(columns, [*table.notes, *readings.warnings, *notes, *renamed])


def _check_format(out: Path) -> None:
    if out.suffix.lower() in _OTHER_FORMATS.split():
        raise UserError(
            f"Cannot write {out}: predict does not write {out.suffix} files. "
            "End --out with .csv, which Excel opens, or with .parquet."
        )


def _kept_cells(table: Table, model: TableModel, keep: Sequence[str]) -> dict[str, pl.Series]:
    if keep and not table.has_header:
        table = replace(model, missing=()).align(table)  # Its columns take the training names.
    return {name: table.columns[name] for name in map(table.find, keep)}


def _predicted(model: TableModel, outputs: np.ndarray) -> list[pl.Series]:
    if model.is_regression:
        return [pl.Series(outputs)]
    return [pl.Series(model.labels).gather(model.decide(outputs)), *map(pl.Series, outputs.T)]
