"""Applying a saved model to a new table."""

from clearfit.workflow.scoring.explaining import Contributions, contributions, explain

__all__ = ["Contributions", "contributions", "explain"]
