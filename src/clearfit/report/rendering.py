"""A document as files."""

from collections.abc import Mapping
from contextlib import ExitStack
from importlib import import_module
from pathlib import Path

from clearfit.errors import UserError, quoted
from clearfit.persistence.atomic import replacing
from clearfit.report.document import Document, Listing, Table, walk

# Each is imported on use, with the libraries that it alone needs.
_RENDERERS = {"html": "html.page", "docx": "word.body", "md": "markdown"}


def render(document: Document, format: str, stem: str) -> dict[str, bytes]:
    """Each file's relative path and content, the main file first."""
    if format not in _RENDERERS:
        raise UserError(f"There is no report format {quoted(format)}. Use html, docx or md.")
    listings = {
        block.file_name: block.code.encode()
        for block in walk(document.blocks)
        if isinstance(block, Listing) and block.file_name
    }
    return import_module(f"clearfit.report.{_RENDERERS[format]}").files(document, stem) | listings


def escaped_cells(document: Document, format: str) -> int:
    """In the CSV files that go with Markdown, the cells that would have been run as formulas."""
    if format != "md":
        return 0
    from clearfit.report.spreadsheet import csv_of

    return sum(csv_of(block)[1] for block in walk(document.blocks) if isinstance(block, Table))


def write_files(folder: str | Path, files: Mapping[str, bytes]) -> None:
    """Nothing is replaced until everything has been written."""
    with ExitStack() as drafts:
        for name, content in files.items():
            path = Path(folder, name)
            path.parent.mkdir(parents=True, exist_ok=True)
            draft = drafts.enter_context(replacing(path))
            draft.write(content)
            draft.flush()  # A full disk must show before the first file is replaced.


def notebook_html(document: Document) -> str:
    from clearfit.report.html.page import fragment

    return fragment(document)
