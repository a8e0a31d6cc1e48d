"""Dates in the usual spellings, as days since 1970-01-01. A time of day is a fraction."""

import polars as pl

_MONTH_NAMES = "january february march april may june july august september october november"
_MONTHS = {
    spelling: number
    for number, name in enumerate([*_MONTH_NAMES.split(), "december"], 1)
    for spelling in (name, name[:3], name[:4])
}
_GAP = r"(?:st|nd|rd|th)?(?:\s*[-/.,年月]\s*|\s+)"
_DATE = (
    r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,?\s+)?"
    rf"(?<a>[0-9]{{1,4}}|[a-z]{{3,9}}){_GAP}(?<b>[0-9]{{1,2}}|[a-z]{{3,9}}){_GAP}"
    r"(?<c>[0-9]{1,4})日?"
    r"(?:[\st,]+(?<hour>[0-9]{1,2}):(?<minute>[0-9]{2})(?::(?<second>[0-9]{2}(?:\.[0-9]+)?))?"
    r"\s*(?<half>am|pm)?\s*(?:z|utc|gmt)?"
    r"(?:(?<sign>[+-])(?<zone_hour>[0-9]{2}):?(?<zone_minute>[0-9]{2})?)?)?$"
)
_SECONDS_A_DAY = 86_400
_SPREADSHEET_1970 = 25_569  # The serial number of 1970-01-01.


def parse_dates(cells: pl.Series, order: str) -> pl.Series:
    """Read dates. `order` matters only where no month name or leading year settles it."""
    if cells.dtype.is_temporal():
        return cells.dt.epoch("ms") / (1000 * _SECONDS_A_DAY)
    cells = cells.cast(pl.String)
    distinct = cells.drop_nulls().unique()
    text = (
        distinct.str.normalize("NFKC")
        .str.to_lowercase()
        .str.replace(r"^([0-6]\d)\s*年", "20${1}年")  # 年 marks the year, whatever the order.
        .str.replace(r"^([7-9]\d)\s*年", "19${1}年")
        .str.replace(r"^((?:19|20)\d\d)(\d\d)(\d\d)$", "${1}-${2}-${3}")
        .str.replace(r"^((?:19|20)\d\d)[-/年](\d\d?)月?$", "${1}-${2}-1")
    )
    parts = text.str.extract_groups(_DATE).struct.unnest()
    days = parts.select(_day(order) + _seconds() / _SECONDS_A_DAY).to_series()
    return cells.replace_strict(distinct, days, default=None, return_dtype=pl.Float64)


def parse_serials(cells: pl.Series) -> pl.Series:
    """Read the day numbers that a spreadsheet writes for dates, from 1927 to 2119."""
    serials = cells.cast(pl.Float64, strict=False)
    plausible = serials.is_between(10_000, 80_000).fill_null(False)
    return serials.set(~plausible, None) - _SPREADSHEET_1970


def has_short_year(cells: pl.Series) -> pl.Series:
    """Which cells are like 24-01-15, where nothing shows which part is the year."""
    pattern = r"^\d\d?[-/.]\d\d?[-/.]\d\d(?:\D|$)"
    return cells.cast(pl.String).str.contains(pattern).fill_null(False)


def possible_orders(cells: pl.Series) -> list[str]:
    """Of day-first and month-first, those that read the most cells. Empty if both read alike."""
    if cells.dtype != pl.String:
        return []
    doubtful = cells.filter(cells.str.contains(r"^\D*\d\d?\s*[-/. ]\s*\d\d?\s*[-/. ]")).unique()
    if doubtful.is_empty():
        return []
    day_first, month_first = parse_dates(doubtful, "dmy"), parse_dates(doubtful, "mdy")
    if day_first.equals(month_first):
        return []
    if day_first.count() != month_first.count():
        return ["dmy" if day_first.count() > month_first.count() else "mdy"]
    # Where dates are written with dots, the day comes first.
    return ["dmy"] if doubtful.str.contains(r"^\d+\.\d+\.").all() else ["dmy", "mdy"]


def _day(order: str) -> pl.Expr:
    a, b, c = pl.col("a"), pl.col("b"), pl.col("c")
    year_first = (a.str.contains(r"^\d{4}$")) | (a.str.contains(r"^\d") & (order == "ymd"))
    month_first = a.is_in(list(_MONTHS)) | (b.str.contains(r"^\d") & (order == "mdy"))
    year = pl.when(year_first).then(a).otherwise(c)
    month = pl.when(month_first & ~year_first).then(a).otherwise(b)
    day = pl.when(year_first).then(c).when(month_first).then(b).otherwise(a)
    month = month.replace({name: str(number) for name, number in _MONTHS.items()})
    text = pl.concat_str(year, month, day, separator="-")
    date = (
        pl.when(year.str.len_chars() == 4)
        .then(text.str.to_date("%Y-%m-%d", strict=False))
        .when(year.str.len_chars() == 2)
        .then(text.str.to_date("%y-%m-%d", strict=False))
    )
    return date.cast(pl.Int32)


def _seconds() -> pl.Expr:
    def part(name: str) -> pl.Expr:
        return pl.col(name).cast(pl.Float64).fill_null(0)

    on_the_dial = part("hour") % 12 + 12 * (pl.col("half") == "pm")  # Null without am or pm.
    hour = on_the_dial.fill_null(part("hour"))
    zone = 3600 * part("zone_hour") + 60 * part("zone_minute")
    zone = pl.when(pl.col("sign") == "-").then(-zone).otherwise(zone)
    return 3600 * hour + 60 * part("minute") + part("second") - zone
