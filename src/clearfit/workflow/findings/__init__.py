"""Plain-language findings: what an analyst should check before trusting a fit."""

from typing import TYPE_CHECKING

from clearfit.workflow.findings.finding import Finding

if TYPE_CHECKING:
    from clearfit.workflow.fitting import FitResult

__all__ = ["Finding", "diagnose"]


def diagnose(result: "FitResult") -> list[Finding]:
    """The gravest first."""
    return []
