"""`clearfit predict`."""

import sys
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

from clearfit.cli.groups import options_from, with_flags
from clearfit.cli.reading import Data, reading_flags
from clearfit.cli.terminal import (
    announcing_compilation,
    reporting_mistakes,
    show_note,
    tell,
    visible,
)
from clearfit.errors import counted


@with_flags(reading_flags)
def predict(
    model: Annotated[
        Path, typer.Argument(metavar="MODEL", help="A model.clearfit file, or its folder.")
    ],
    data: Data,
    out: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Where to write. Standard output by default."),
    ] = None,
    **shared: Any,
) -> None:
    """Write CSV with each row's prediction and, for a label, every class's probability."""
    from clearfit.tables import ReadOptions
    from clearfit.workflow.scoring.run import run_predict

    out = None if out == Path("-") else out
    with reporting_mistakes(), announcing_compilation():
        predictions = run_predict(model, data, out, options_from(ReadOptions, shared))
        if out is None:
            shown = replace(predictions, labels=tuple(map(visible, predictions.labels)))
            escaped = shown.write(sys.stdout.buffer)
            sys.stdout.buffer.flush()
        else:
            escaped = predictions.save(out)
            tell(f"Wrote {counted(len(predictions.outputs), 'row')} to {out}")
    for warning in predictions.warnings:
        show_note(warning)
    if escaped:
        reason = "so that a spreadsheet does not run them as formulas"
        show_note(f"escaped {counted(escaped, 'cell')} with a leading ', {reason}.")
