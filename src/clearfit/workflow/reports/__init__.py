"""The report of a fit, as a document that `clearfit.report.rendering` writes out."""

from clearfit.workflow.reports.data import data_section
from clearfit.workflow.reports.fit import fit_document

__all__ = ["data_section", "fit_document"]
