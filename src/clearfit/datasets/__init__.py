"""Data that needs no download: samples, and generators with known limits. See docs/datasets.md."""

from clearfit.datasets.generators import (
    Dataset,
    exam_marks,
    multimodal_classes,
    noisy_sine,
    two_gaussians,
)
from clearfit.datasets.samples import SAMPLES, load_sample

__all__ = [
    "SAMPLES",
    "Dataset",
    "exam_marks",
    "load_sample",
    "multimodal_classes",
    "noisy_sine",
    "two_gaussians",
]
