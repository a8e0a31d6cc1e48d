"""Generators with known limits, bundled samples and public data sets. See docs/datasets.md."""

from clearfit.datasets.catalogue import Credit
from clearfit.datasets.downloads import UnavailableError
from clearfit.datasets.generators import (
    Dataset,
    exam_marks,
    multimodal_classes,
    noisy_sine,
    two_gaussians,
)
from clearfit.datasets.samples import SAMPLES, load_sample
from clearfit.datasets.uci import UCI_SETS, load_uci, uci_credit, uci_files

__all__ = [
    "SAMPLES",
    "UCI_SETS",
    "Credit",
    "Dataset",
    "UnavailableError",
    "exam_marks",
    "load_sample",
    "load_uci",
    "multimodal_classes",
    "noisy_sine",
    "two_gaussians",
    "uci_credit",
    "uci_files",
]
