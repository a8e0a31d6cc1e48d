"""Figures of fitted models, in one colour-blind-safe style. See docs/plots.md."""

from clearfit.plot.look import COLOURS, LINES, MARKERS, style
from clearfit.plot.wording import literal

__all__ = ["COLOURS", "LINES", "MARKERS", "literal", "style"]
