"""The `clearfit fit` command for a compared model, safe to paste into a shell.

Double quotes mean the same in sh, PowerShell and cmd as long as they hold nothing that one of those
expands. A column whose name does is given by its number. Other such text gets POSIX quoting.
"""

import re
import shlex
from collections.abc import Iterator
from dataclasses import fields
from typing import Any

from clearfit.tables import Table
from clearfit.workflow.preparing import Prepared, find_all

_BARE = re.compile(r"[\w./:-][\w./:=+-]*")
_EXPANDED = re.compile(r'["“”„$`%!\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]|\\\\|\\$')
_LISTS = ("drop", "categorical", "numeric")


def fit_command(
    prepared: Prepared, model: str, data: str, test: str | None, test_sheet: str | None
) -> str:
    words = ["clearfit", "fit", f"./{data}" if re.match("-.", data) else data]
    own = {"model": model, "test": test, "test_sheet": test_sheet}
    for name, value in (*own.items(), *_options(prepared)):
        words += _flag(name, value)
    return " ".join(map(_quoted, words))


def _options(prepared: Prepared) -> Iterator[tuple[str, Any]]:
    table, options, reading = prepared.table, prepared.options, prepared.reading
    yield "target", _column(table, prepared.blank.target)
    yield from ((role, _column(table, name)) for role, name in prepared.roles.items())
    for role in _LISTS:
        names = (name for entry in getattr(options, role) for name in find_all(table, entry))
        yield from ((role, _column(table, name)) for name in names)
    yield from (
        (name, getattr(options, name) or None)
        for name in ("task", "positive", "allow_slow", "counts")
    )
    for field in fields(reading):
        if (value := getattr(reading, field.name)) != field.default:
            yield from (
                (field.name, each) for each in (value if isinstance(value, tuple) else [value])
            )


def _column(table: Table, name: str) -> str:
    number = str(list(table.columns).index(name) + 1)
    return number if _EXPANDED.search(name) and table.find(number) == name else name


def _flag(name: str, value: Any) -> list[str]:
    name = name.replace("_", "-")
    if isinstance(value, bool):
        return [f"--{name}" if value else f"--no-{name}"]
    return [] if value is None else [f"--{name}", str(value)]


def _quoted(word: str) -> str:
    if _BARE.fullmatch(word):
        return word
    return shlex.quote(word) if _EXPANDED.search(word) or not word else f'"{word}"'
