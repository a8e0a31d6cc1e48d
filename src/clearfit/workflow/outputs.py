"""Where results go. Nothing is replaced until its successor is complete, and never an input."""

import io
import json
import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, ClassVar, NamedTuple

import numpy as np

from clearfit._text import checked_language
from clearfit.errors import UserError, quoted
from clearfit.persistence import replacing
from clearfit.persistence.archive import write_archive
from clearfit.persistence.codec import encode
from clearfit.persistence.places import check_output, new_folder, writing_to
from clearfit.report.rendering import escaped_cells, notebook_html, render, write_files
from clearfit.workflow.sources import bare_name

if TYPE_CHECKING:
    from clearfit.report.document import Document

MODEL_FILE, SUMMARY_FILE, REPORT_STEM = "model.clearfit", "summary.json", "report"
# A key that only this command's summary has.
_SUMMARY_MARKS = {"fit": "coefficients", "compare": "recommended", "cluster": "clusters"}


class Contents(NamedTuple):
    files: dict[str, bytes]  # By name.
    escaped: int  # Cells of its CSV files that a spreadsheet would have run as formulas.


@dataclass(frozen=True)
class ReportOptions:
    lang: str = "en"
    format: str = "html"
    report: bool = True  # Whether to write one.

    def __post_init__(self) -> None:
        checked_language(self.lang)
        if self.format not in ("html", "docx", "md"):
            raise UserError(
                f"There is no report format {quoted(self.format)}. Use html, docx or md."
            )


@dataclass(frozen=True, repr=False, eq=False)
class Outcome:
    """What a command makes, before any of it is written. A notebook shows its report."""

    model: Any  # None if the command saves no model.
    summary: dict[str, Any]  # The content of summary.json.
    description: str  # Its repr.
    document: "Callable[[str], Document]"  # The report in a language.
    options: ReportOptions
    inputs: Sequence[Path] = ()  # The files that were read, which are never written over.

    made_by: ClassVar[str] = "fit"

    def __repr__(self) -> str:
        return self.description

    def _repr_html_(self) -> str | None:
        if not self.options.report:
            return None
        return notebook_html(self.document(checked_language(self.options.lang)))

    def write(
        self, folder: str | os.PathLike[str], format: str | None = None, lang: str | None = None
    ) -> list[Path]:
        """Save the model, the summary and the report: all of them, or none. Returns the paths."""
        _check_owner(Path(folder), self.made_by)
        return write_all(Path(folder), self.contents(format, lang).files, self.inputs)

    def contents(self, format: str | None = None, lang: str | None = None) -> Contents:
        """What `write` would save."""
        files = {} if self.model is None else {MODEL_FILE: _model_bytes(self.model)}
        text = json.dumps(self.summary, indent=2, ensure_ascii=False, allow_nan=False) + "\n"
        files[SUMMARY_FILE] = text.encode()
        if not (self.options.report or format or lang):
            return Contents(files, 0)
        document = self.document(checked_language(lang or self.options.lang))
        format = format or self.options.format
        files |= render(document, format, REPORT_STEM)
        return Contents(files, escaped_cells(document, format))


def check_folder(
    folder: Path, inputs: Sequence[Path], report: ReportOptions, command: str = "fit"
) -> None:
    """Refuse, before any work is done, a folder in which results cannot or must not be saved."""
    for name in (MODEL_FILE, SUMMARY_FILE, *[f"{REPORT_STEM}.{report.format}"] * report.report):
        check_output(folder / name, inputs)
    _check_owner(folder, command)


def _check_owner(folder: Path, command: str) -> None:
    """Another command's summary and report would be replaced, and its other files left behind."""
    try:
        keys = set(json.loads((folder / SUMMARY_FILE).read_bytes()))
    except (OSError, ValueError, TypeError):
        keys = set()
    owners = {owner for owner, mark in _SUMMARY_MARKS.items() if mark in keys}
    if (folder / MODEL_FILE).exists():
        owners = {"fit"}
    if others := owners - {command}:
        raise UserError(
            f"{folder} holds the results of clearfit {min(others)}, which would be overwritten. "
            "Choose another --out."
        )


def folder_for(source: str, command: str = "fit") -> Path:
    """Make a folder named after the data: churn-fit, then churn-fit-2, and so on."""
    stem = "stdin" if source == "-" else Path(bare_name(source)).stem
    stem = re.sub(r"[^\w.]+", "-", stem).strip("-._")[:60] or "data"
    return new_folder(f"{stem}-{command}")


def write_all(folder: Path, files: dict[str, bytes], inputs: Sequence[Path]) -> list[Path]:
    """Write these files, or else none of them."""
    paths = [folder / name for name in files]
    for path in paths:
        check_output(path, [each for each in inputs if each.exists()])
    with writing_to(folder):
        write_files(folder, files)
    return paths


@contextmanager
def output_file(path: Path) -> Iterator[BinaryIO]:
    """A draft that replaces `path` once it is complete. Its folder is made if need be."""
    with writing_to(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as draft:
            yield draft


def _model_bytes(model: Any) -> bytes:
    file, arrays = io.BytesIO(), list[np.ndarray]()
    write_archive(file, encode(model, arrays), arrays)
    return file.getvalue()
