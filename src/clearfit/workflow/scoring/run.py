"""`clearfit predict`, from names of files to written results."""

from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import numpy as np
import polars as pl

from clearfit.errors import UserError
from clearfit.persistence import load, replacing
from clearfit.persistence.places import check_output, writing_to
from clearfit.tables import ReadOptions, write_csv
from clearfit.workflow import outputs
from clearfit.workflow.model import TableModel
from clearfit.workflow.sources import files_of, open_table


@dataclass(frozen=True)
class Predictions:
    """A quantity, or class probabilities, for each row of a table, in its order."""

    labels: tuple[str, ...]
    outputs: np.ndarray  # (rows,), or (rows, classes) if there are labels.
    warnings: list[str]

    def write(self, file: BinaryIO, *, for_excel: bool = False) -> int:
        """Write CSV, and return how many cells were escaped."""
        return write_csv(self._columns(), file, for_excel=for_excel)

    def _columns(self) -> dict[str, pl.Series]:
        if not self.labels:
            return {"prediction": pl.Series(self.outputs)}
        columns = {"prediction": pl.Series(self.labels).gather(self.outputs.argmax(axis=1))}
        for label, column in zip(self.labels, self.outputs.T, strict=True):
            columns[f"p_{label}"] = pl.Series(column)
        return columns

    def save(self, path: Path) -> int:
        """The same, to a file."""
        with writing_to(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            with replacing(path) as file:
                return self.write(file, for_excel=True)


def run_predict(path: Path, data: str, out: Path | None, reading: ReadOptions) -> Predictions:
    """Score `data` with the model in a file, or in the folder of a fit."""
    path = path / outputs.MODEL_FILE if path.is_dir() else path
    model = load(path)
    if not isinstance(model, TableModel):
        raise UserError(
            f"{path} holds a {type(model).__name__} saved from Python, which does not know how "
            "to read a table. Use clearfit.load, or make the model with clearfit fit."
        )
    if out is not None:
        check_output(out, [path, *files_of(data)])
    table = model.align(open_table(data, reading, [c.name for c in model.columns]))
    readings = model.read(table, reading)
    notes = [*table.notes, *readings.warnings]
    return Predictions(model.labels, model.outputs(readings.values), notes)
