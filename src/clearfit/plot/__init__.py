"""Figures of fitted models, in one colour-blind-safe style. See docs/plots.md."""
