"""The program: its commands, and how it ends."""

import sys
from collections.abc import Sequence
from typing import Annotated

import typer

from clearfit import __version__
from clearfit.cli import cluster, compare, export, fit, labs, predict
from clearfit.cli.terminal import tell, tolerate_any_text

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)
app.command()(fit.fit)
app.command()(predict.predict)
app.command()(compare.compare)
app.command()(cluster.cluster)
app.command()(export.export)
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
