"""From a table to a model and an honest account of it."""

from clearfit.workflow.fitting import FitResult, fit_table
from clearfit.workflow.model import TableModel
from clearfit.workflow.options import FitOptions

__all__ = ["FitOptions", "FitResult", "TableModel", "fit_table"]
