"""The lab's data sets as matrices, and which of them cannot be had."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from clearfit.datasets import SAMPLES, Credit, UnavailableError, load_sample, load_uci, mnist
from clearfit.datasets.catalogue import SAMPLE_CREDITS, SETS
from clearfit.datasets.downloads import PublishedFile

NAMES = (
    "iris",
    "wine",
    "breast-cancer",
    "banknote",
    "spambase",
    "skin",
    "adult",
    "bank",
    "ads",
    "digits",
    "mnist",
)
IMAGES = ("digits", "mnist")
LEAK = "duration"
_MNIST_TRAINING_ROWS = 5000  # One fit on half of the images: cross-validation would be slow.
_POSITIVE = {
    "breast-cancer": "malignant",
    "banknote": "forged",
    "spambase": "spam",
    "skin": "skin",
    "adult": ">50K",
    "bank": "yes",
    "ads": "ad",
}


@dataclass(frozen=True)
class Data:
    name: str
    X: np.ndarray  # NaN for a missing number, and a 0/1 column for each level of a category.
    y: np.ndarray  # Classes from 0. Of two, 1 is the positive one.
    measured: np.ndarray  # The columns to fill in and standardise.
    twins: np.ndarray  # Rows with equal features share a number.
    test_start: int = 0  # If above 0, the rows from here on are a fixed test part.
    leak: np.ndarray | None = None  # A column that is kept out of X.

    @property
    def is_binary(self) -> bool:
        return self.name in _POSITIVE

    def with_leak(self) -> "Data":
        assert self.leak is not None
        measured = np.append(self.measured, self.X.shape[1])
        return replace(self, X=np.column_stack([self.X, self.leak]), measured=measured)


class Shelf:
    """Loads each set, and stops downloading once a connection has failed."""

    def __init__(self) -> None:
        self.skipped: dict[str, UnavailableError] = {}

    def load(self, name: str) -> Data | None:
        is_online = all(error.reason != "connection" for error in self.skipped.values())
        try:
            return _load(name, is_online)
        except UnavailableError as error:
            self.skipped[name] = error
            return None


def credit_of(name: str) -> Credit:
    return mnist.CREDIT if name == "mnist" else SAMPLE_CREDITS.get(name) or SETS[name].credit


def files_of(name: str) -> list[PublishedFile]:
    """Everything that a set outside scikit-learn needs."""
    if name == "mnist":
        return [mnist.IMAGES, mnist.LABELS]
    return SETS[name].files + (SETS["adult-test"].files if name == "adult" else [])


def _load(name: str, download: bool) -> Data:
    if name == "mnist":
        return replace(_images(name, *mnist.load_mnist()), test_start=_MNIST_TRAINING_ROWS)
    columns = load_sample(name) if name in SAMPLES else load_uci(name, download=download)
    if name == "digits":
        *pixels, digits = columns.values()
        return _images(name, np.column_stack(pixels), digits)
    if name == "adult":
        test = load_uci("adult-test", download=download)
        joined = {key: np.concatenate([columns[key], test[key]]) for key in columns}
        return replace(_encoded(name, joined), test_start=len(columns["income"]))
    leak = columns.pop(LEAK) if name == "bank" else None
    return replace(_encoded(name, columns), leak=leak)


def _images(name: str, pixels: np.ndarray, digits: np.ndarray) -> Data:
    """Pixels share one unit, so they are scaled together and their weights stay comparable."""
    return Data(name, pixels / pixels.max(), digits.astype(int), np.arange(0), _twins(pixels))


def _encoded(name: str, columns: Mapping[str, np.ndarray]) -> Data:
    """A level that only test rows have gets a weight of 0, so listing it here leaks nothing."""
    *features, target = columns.values()
    parts = [_indicators(each) if each.dtype == object else each for each in features]
    X = np.column_stack(parts).astype(float)
    measured = np.flatnonzero(((X != 0) & (X != 1)).any(axis=0))
    y = target == _POSITIVE[name] if name in _POSITIVE else np.unique_inverse(target)[1]
    return Data(name, X, y.astype(int), measured, _twins(X))


def _indicators(texts: np.ndarray) -> np.ndarray:
    return pl.Series(texts.tolist()).to_dummies().to_numpy()


def _twins(X: np.ndarray) -> np.ndarray:
    # Comparing whole rows as bytes is much quicker than np.unique(axis=0), and NaN equals NaN.
    rows = np.ascontiguousarray(X).view(f"V{X.shape[1] * X.itemsize}").ravel()
    return np.unique_inverse(rows).inverse_indices
