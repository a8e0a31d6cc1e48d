"""The settings that override each guess about a file."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ReadOptions:
    """How a file is written. None means that it is worked out from the file."""

    file_type: str | None = None  # "text", "excel", "parquet", "jsonl", "arff" or "svmlight"
    sheet: str | None = None  # A name, or a number from 1.
    encoding: str | None = None
    separator: str | None = None  # A name such as "tab", or one character.
    header: bool | None = None
    skip: int | None = None  # Lines above the table.
    decimal: str | None = None  # "point" or "comma"
    date_order: str | None = None  # "dmy", "mdy" or "ymd"
    missing: tuple[str, ...] = ()  # More spellings of a missing cell.
    exact_labels: bool = False  # Never merge spellings.
