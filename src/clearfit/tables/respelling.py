"""Files that are joined may differ in decimal mark and date order. These give them one of each."""

from dataclasses import replace

import polars as pl

from clearfit.tables.conventions import Conventions, sample_of
from clearfit.tables.dates import possible_orders
from clearfit.tables.notes import about_file, say
from clearfit.tables.numbers import decimal_votes, parse_numbers
from clearfit.tables.options import ReadOptions
from clearfit.tables.table import Table

_DAY_AND_MONTH = r"^(\D*)(\d\d?)(\s*[-/. ]\s*)(\d\d?)(\s*[-/. ]\s*\d)"


def spelled_alike(parts: list[Table], options: ReadOptions) -> list[Table]:
    """The parts have the same names. A flag holds for all of them."""
    if not options.decimal:
        parts = _with_one_mark(parts)
    return parts if options.date_order else _with_one_order(parts)


def _holding(parts: list[Table], pattern: str) -> list[str]:
    """The columns in which a sampled cell of some part has this pattern."""
    names = []
    for name in parts[0].columns:
        samples = [sample_of(p.columns[name]) for p in parts if p.columns[name].dtype == pl.String]
        if samples and pl.concat(samples).str.contains(pattern).any():
            names.append(name)
    return names


def _with_one_mark(parts: list[Table]) -> list[Table]:
    if not _holding(parts, r"\d,\d"):
        return parts
    names = _holding(parts, r"\d[.,]\d")
    votes = [{name: decimal_votes(sample_of(p.columns[name])) for name in names} for p in parts]
    marks = {frozenset(each.winner for each in part.values()) - {None} for part in votes}
    if len(marks - {frozenset()}) < 2 and len({part.separator for part in parts}) < 2:
        return parts
    respelled = []
    for part, of_part in zip(parts, votes, strict=True):
        own = Conventions(part, ReadOptions())
        marked = [name for name, each in of_part.items() if each.winner or each.doubtful]
        commas = [name for name in marked if own.decimal(name) == "comma"]
        new = {name: _with_points(part.columns[name]) for name in commas}
        respelled.append(_changed(part, new, "file.own_decimal"))
    return respelled


def _with_points(cells: pl.Series) -> pl.Series:
    swapped = cells.str.replace_many([".", ","], ["", "."])
    # 1.234 might be thousands, but 1.2340 is not.
    swapped = swapped.str.replace(r"(\.\d{3})(\D|$)", "${1}0${2}")
    return swapped.zip_with(parse_numbers(cells, "comma").is_not_null(), cells)


def _with_one_order(parts: list[Table]) -> list[Table]:
    names = _holding(parts, _DAY_AND_MONTH)
    orders = [{name: possible_orders(part.columns[name]) for name in names} for part in parts]
    settled = {frozenset(o[0] for o in part.values() if len(o) == 1) for part in orders}
    if len(settled - {frozenset()}) < 2:
        return parts
    respelled = []
    for part, of_part in zip(parts, orders, strict=True):
        own = Conventions(part, ReadOptions())
        new = {
            name: part.columns[name].str.replace(_DAY_AND_MONTH, "${1}${4}${3}${2}${5}")
            for name in names
            if of_part[name] and own.date_order(name) == "mdy"
        }
        respelled.append(_changed(part, new, "file.own_date_order"))
    return respelled


def _changed(part: Table, columns: dict[str, pl.Series], key: str) -> Table:
    notes = about_file(part.name, say(key)) if columns else ()
    return replace(part, columns=part.columns | columns, notes=part.notes + notes)
