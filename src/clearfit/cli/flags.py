"""The arguments and options that several commands share."""

from typing import Annotated, Any, Literal

import typer


def _reading(text: str, *names: str, **settings: Any) -> Any:
    panel = "Reading the file (each is guessed unless given)"
    return typer.Option(*names, help=text, rich_help_panel=panel, show_default=False, **settings)


def column_list(text: str) -> Any:
    return typer.Option(metavar="COL", help=text, rich_help_panel="Columns (repeat, or write a,b)")


Data = Annotated[
    str,
    typer.Argument(
        metavar="DATA",
        help='A text table, a quoted pattern like "*.csv", - for standard input, or sample:NAME.',
    ),
]
Encoding = Annotated[str | None, _reading("Such as utf-8, gbk or cp1252.", metavar="NAME")]
Separator = Annotated[
    str | None,
    _reading(
        "comma, semicolon, tab, pipe, space, aligned, none, or one character.",
        "--separator",
        metavar="NAME",
    ),
]
Header = Annotated[bool | None, _reading("Whether a row holds names.", "--header/--no-header")]
Skip = Annotated[int | None, _reading("Lines above the table.", min=0, metavar="N")]
Decimal = Annotated[Literal["point", "comma"] | None, _reading("The decimal mark.")]
DateOrder = Annotated[Literal["dmy", "mdy", "ymd"] | None, _reading("How to read 01/02/03.")]
Missing = Annotated[
    list[str] | None, _reading("Another spelling of a missing cell. Repeatable.", metavar="TEXT")
]
ExactLabels = Annotated[bool, _reading("Keep Yes, yes and yes. apart.", "--exact-labels")]
