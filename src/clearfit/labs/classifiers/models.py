"""The four classifiers, and the generated data on which they are compared."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from clearfit import SVC, DecisionTreeClassifier, KNeighborsClassifier, LogisticRegression, plot
from clearfit.datasets import Dataset, multimodal_classes
from clearfit.labs.classifiers.settings import Settings
from clearfit.labs.draws import Draw, accuracy
from clearfit.labs.panels import class_names

NEGLIGIBLE = 0.005  # Of accuracy.
# For each class, the centres of its Gaussian clouds.
CENTRES = {
    "two": [[(-3, -0.5), (-1, 2), (1, -0.5)], [(-1, -0.5), (1, -3), (3, -0.5)]],
    "three": [[(-1.3, -0.75)], [(1.3, -0.75)], [(0, 1.5)]],
}


def generator(name: str, settings: Settings) -> Callable[..., Dataset]:
    return partial(multimodal_classes, means=CENTRES[name], covariances=settings.noise**2)


def classifiers(settings: Settings) -> dict[str, Any]:
    return {
        "logistic": LogisticRegression(C=settings.C),
        "tree": DecisionTreeClassifier(max_depth=settings.depth),
        "svm": SVC(C=settings.C),
        "neighbours": KNeighborsClassifier(settings.neighbours),
    }


def fit_and_score(model: Any, draws: list[Draw]) -> np.ndarray:
    """The test accuracy on each draw. The model is left fitted to the last."""
    return np.array([accuracy(model.fit(d.X, d.y), d.X_test, d.y_test) for d in draws])


def draw_regions(model: Any, draw: Draw, ax: Any) -> None:
    plot.decision_regions(model, draw.X, draw.y, labels=class_names(draw.y.max() + 1), ax=ax)
