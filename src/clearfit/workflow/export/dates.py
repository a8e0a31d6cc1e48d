"""SQL that reads a date as `tables.dates` does. The engines share no function for dates."""

from collections.abc import Sequence

from clearfit.tables import Column
from clearfit.workflow.export.cells import UNREAD, blanking, is_blank, replaced, trimmed
from clearfit.workflow.export.syntax import all_of, case

_TWO = "[0-9][0-9]"
_YEAR = f"[12][0-9]{_TWO}"


def cell(raw: str, _: Column, missing: Sequence[str]) -> str:
    return case(blanking(raw, missing), trimmed(raw))


def dashed(x: str, _: Column) -> str:
    compact = f"substr({x}, 1, 4) || '-' || substr({x}, 5, 2) || '-' || substr({x}, 7)"
    return case(
        [
            (is_blank(x), "NULL"),
            (f"{x} GLOB '{_TWO * 4}' AND substr({x}, 1, 2) IN ('19', '20')", compact),
            (f"{x} LIKE '____年%月%' AND {x} NOT LIKE '%日%-%'", replaced(x, "年-", "月-", "日")),
            (f"{x} GLOB '*.*.*'", replaced(x, ".-")),
            (f"{x} GLOB '*-*T*:*Z'", f"rtrim({replaced(x, 'T ')}, 'Z')"),
        ],
        replaced(x, "/-", "T "),
    )


def padded(x: str, _: Column) -> str:
    return case(
        [
            (f"{x} GLOB '?-?-*'", f"'0' || {_with_zero(x, 2)}"),
            (f"{x} GLOB '?-*'", f"'0' || {x}"),
            (f"{x} GLOB '??-?-*'", _with_zero(x, 3)),
            (f"{x} GLOB '????-?-*'", _with_zero(x, 5)),
        ],
        x,
    )


def with_century(x: str, column: Column) -> str:
    if not column.date_order:
        return x
    at, shape = 0 if column.date_order == "ymd" else 6, f"{_TWO}-{_TWO}-{_TWO} *"
    century = case([(f"substr({x}, {at + 1}, 2) < '70'", "'20'")], "'19'")
    full = f"substr({x}, 1, {at}) || {century} || substr({x}, {at + 1})"
    return case([(f"({x} || ' ') GLOB '{shape}'", full)], x)


def ordered(x: str, column: Column) -> str:
    branches = [(f"({x} || ' ') GLOB '????-??-? *'", _with_zero(x, 8))]
    if column.date_order in ("dmy", "mdy"):
        day, month = (1, 4) if column.date_order == "dmy" else (4, 1)
        parts = f"substr({x}, 7, 4) || '-' || substr({x}, {month}, 2) || '-' || "
        iso = f"{parts}substr({x}, {day}, 2) || substr({x}, 11)"
        branches.append((f"{x} GLOB '??-??-{_YEAR}*'", iso))
    return case(branches, x)


def timed(x: str, _: Column) -> str:
    return case(
        [
            (f"{x} GLOB '????-??-??'", f"{x} || ' 00:00:00'"),
            (f"{x} GLOB '* ?:??'", f"{_with_zero(x, 11)} || ':00'"),
            (f"{x} GLOB '* ??:??'", f"{x} || ':00'"),
            (f"{x} GLOB '* ?:??:*'", _with_zero(x, 11)),
            (f"{x} GLOB '* ??:??:*+00'", f"substr({x}, 1, length({x}) - 3)"),
        ],
        x,
    )


def days(x: str, _: Column) -> str:
    year, month, day, hour, minute = (
        f"CAST(substr({x}, {start}, {length}) AS INTEGER)"
        for start, length in ((1, 4), (6, 2), (9, 2), (12, 2), (15, 2))
    )
    is_iso = all_of(
        f"{x} GLOB '{_YEAR}-{_TWO}-{_TWO} {_TWO}:{_TWO}:{_TWO}*'",
        f"rtrim(substr({x}, 20), digits) || length(substr({x}, 20, 2)) IN ('0', '.2')",
    )
    is_leap = f"{year} % 4 = 0 AND ({year} % 100 > 0 OR {year} % 400 = 0)"
    exists = all_of(
        f"{month} BETWEEN 1 AND 12 AND {day} BETWEEN 1 AND 31",
        f"substr({x}, 6, 5) NOT IN ('02-30', '02-31', '04-31', '06-31', '09-31', '11-31')",
        f"(substr({x}, 6, 5) <> '02-29' OR {is_leap})",
    )
    # In years that begin in March, the leap day comes last and months follow a pattern of 153 days.
    years = f"({year} - CAST({month} < 3 AS INTEGER))"
    count = "\n  ".join(
        [
            f"floor(365.25e0 * {years})",
            f"- floor({years} / 1e2)",
            f"+ floor({years} / 4e2)",
            f"+ floor((153 * (({month} + 9) % 12) + 2) / 5e0) + {day} - 719469",
            f"+ (3600 * {hour} + 60 * {minute}",
            f"  + CAST(substr({x}, 18) AS DOUBLE)) / 86400e0",
        ]
    )
    is_serial = f"{x} GLOB '[1-7]{_TWO * 2}'"  # A spreadsheet's day number.
    return case(
        [
            (f"{x} IS NULL", "NULL"),
            (is_serial, f"CAST({x} AS DOUBLE) - 25569"),
            (is_iso, case([(exists, count)], UNREAD)),
        ],
        UNREAD,
    )


def _with_zero(x: str, after: int) -> str:
    return f"substr({x}, 1, {after}) || '0' || substr({x}, {after + 1})"


REWRITES = (
    ("dashed_dates", "The parts of a date are joined by dashes.", dashed),
    ("padded_dates", "Its day and month get two digits.", padded),
    ("full_years", "Its year gets four digits.", with_century),
    ("ordered_dates", "Its year comes first, then its month.", ordered),
    ("timed_dates", "It gets a full time of day.", timed),
    ("days", f"It becomes days since 1970-01-01: NULL if missing, {UNREAD} if unreadable.", days),
)
