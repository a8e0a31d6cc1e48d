"""The report of a fit, as a document."""

from collections.abc import Sequence

from clearfit.report.document import Document, Section
from clearfit.tables import Column, Table
from clearfit.workflow.fitting import FitResult

__all__ = ["data_section", "fit_document"]


def data_section(
    table: Table, columns: Sequence[Column], notes: Sequence[str], lang: str
) -> Section:
    return Section(table.name, [])


def fit_document(result: FitResult, lang: str) -> Document:
    return Document(result.table.name, lang, [])
