"""The commands and their options."""

import json
import sys
from collections.abc import Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from clearfit import __version__
from clearfit.cli import flags, labs
from clearfit.cli.terminal import (
    announcing_compilation,
    reporting_mistakes,
    tell,
    tolerate_any_text,
    visible,
)
from clearfit.errors import counted

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)
app.add_typer(labs.app, name="lab")


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the command line, and exit with its status."""
    tolerate_any_text()
    arguments = list(sys.argv[1:] if arguments is None else arguments) or ["--help"]
    try:
        # Given the arguments, Typer leaves patterns unexpanded on Windows too.
        status = app(arguments, prog_name="clearfit", standalone_mode=False)
    except typer.TyperException as error:
        tell(f"Error: {error.format_message().rstrip('.')}. See --help.", "red")
        status = 2
    sys.exit(status or 0)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"clearfit {__version__}")
        raise typer.Exit


@app.callback()
def _about(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Fit a model to a table and use it. Try: clearfit fit sample:breast-cancer"""


def _options(cls: Any, given: dict[str, Any]) -> Any:
    """Fill a dataclass from the flags of the same names, where they were given."""
    values = {each.name: given[each.name] for each in fields(cls) if each.name in given}
    return cls(
        **{
            name: tuple(value) if isinstance(value, list) else value
            for name, value in values.items()
            if value is not None
        }
    )


@app.command()
def fit(
    data: flags.Data,
    target: Annotated[
        str | None,
        typer.Option(metavar="COL", help="A name, or a number from 1. The last by default."),
    ] = None,
    model: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="logistic, linear, naive-bayes, tree, knn, svm or linear-svm. "
            "By default, the first that suits the target.",
        ),
    ] = None,
    test: Annotated[
        str | None, typer.Option(metavar="FILE", help="Evaluate on this table, not on folds.")
    ] = None,
    positive: Annotated[
        str | None, typer.Option(metavar="LABEL", help="Which of two classes is the event.")
    ] = None,
    penalty: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="l2 (the default), l1, elasticnet, none or firth."),
    ] = None,
    C: Annotated[
        float | None,
        typer.Option(
            "--C",
            metavar="X",
            help="Larger is a weaker penalty; ridge's alpha is 1/C. Cross-validated by default.",
        ),
    ] = None,
    l1_ratio: Annotated[
        float | None,
        typer.Option(metavar="X", help="L1's share of an elastic net. 0.5 by default."),
    ] = None,
    degree: Annotated[
        int, typer.Option(metavar="N", help="Add powers and products of the numbers up to N.")
    ] = 1,
    solver: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="auto (the default), newton, newton-cg, lbfgs, bfgs, cg, gd, sgd, momentum, adam.",
        ),
    ] = None,
    max_depth: Annotated[
        int | None, typer.Option(metavar="N", help="A tree's depth. Cross-validated by default.")
    ] = None,
    k: Annotated[
        int | None,
        typer.Option("--k", metavar="N", help="How many neighbours. Cross-validated by default."),
    ] = None,
    allow_slow: Annotated[
        bool, typer.Option("--allow-slow", help="Go on with a fit that may take hours.")
    ] = False,
    task: Annotated[
        Literal["classification", "regression"] | None,
        typer.Option(metavar="NAME", help="classification or regression. Guessed by default."),
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Where to save. A new folder by default."),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the summary as JSON.")] = False,
    drop: Annotated[list[str] | None, flags.column_list("Leave out.")] = None,
    categorical: Annotated[list[str] | None, flags.column_list("Read as categories.")] = None,
    numeric: Annotated[list[str] | None, flags.column_list("Read as numbers.")] = None,
    encoding: flags.Encoding = None,
    separator: flags.Separator = None,
    header: flags.Header = None,
    skip: flags.Skip = None,
    decimal: flags.Decimal = None,
    date_order: flags.DateOrder = None,
    missing: flags.Missing = None,
    exact_labels: flags.ExactLabels = False,
) -> None:
    """Fit a model to a table, judge it on held-out rows, and save it."""
    given = dict(locals())
    from clearfit.cli.results import show_fit
    from clearfit.tables import ReadOptions
    from clearfit.workflow import FitOptions
    from clearfit.workflow.runs import run_fit
    from clearfit.workflow.summary import summarise

    options, reading = _options(FitOptions, given), _options(ReadOptions, given)
    with reporting_mistakes(), announcing_compilation():
        result, folder = run_fit(data, test, out, options, reading, _show_progress, _show_note)
    if not as_json:
        show_fit(result, folder)
        return
    print(json.dumps(summarise(result), indent=2))  # ASCII, which every console carries.
    for note in result.notes:
        _show_note(note)
    tell(f"Saved in {folder}")


def _show_note(note: str) -> None:
    tell(f"Note: {note}", "yellow")


def _show_progress(step: str) -> None:
    if sys.stderr.isatty():  # A log has no use for it.
        tell(f"{step}...")


@app.command()
def predict(
    model: Annotated[
        Path, typer.Argument(metavar="MODEL", help="A model.clearfit file, or its folder.")
    ],
    data: flags.Data,
    out: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Where to write. Standard output by default."),
    ] = None,
    encoding: flags.Encoding = None,
    separator: flags.Separator = None,
    header: flags.Header = None,
    skip: flags.Skip = None,
    decimal: flags.Decimal = None,
    date_order: flags.DateOrder = None,
    missing: flags.Missing = None,
    exact_labels: flags.ExactLabels = False,
) -> None:
    """Write CSV with each row's prediction and, for a label, every class's probability."""
    given = dict(locals())
    from clearfit.tables import ReadOptions
    from clearfit.workflow.runs import run_predict

    out = None if out == Path("-") else out
    with reporting_mistakes(), announcing_compilation():
        predictions = run_predict(model, data, out, _options(ReadOptions, given))
        if out is None:
            shown = replace(predictions, labels=tuple(map(visible, predictions.labels)))
            escaped = shown.write(sys.stdout.buffer)
            sys.stdout.buffer.flush()
        else:
            escaped = predictions.save(out)
            tell(f"Wrote {counted(len(predictions.outputs), 'row')} to {out}")
    for warning in predictions.warnings:
        _show_note(warning)
    if escaped:
        reason = "so that a spreadsheet does not run them as formulas"
        _show_note(f"escaped {counted(escaped, 'cell')} with a leading ', {reason}.")
