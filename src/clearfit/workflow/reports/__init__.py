"""The report of a fit, as a document that `clearfit.report.rendering` writes out."""
