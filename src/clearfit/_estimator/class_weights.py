"""One weight for each row, from sample weights and class weights. Weight zero is absence."""

from typing import Any, NamedTuple

import numpy as np

from clearfit._estimator.inputs import Labels


class WeightedLabels(NamedTuple):
    codes: np.ndarray
    weight: np.ndarray | None
    totals: np.ndarray  # The summed weight of each class.

    def among_present(self) -> "WeightedLabels":
        """The same rows, with only the classes that have some weight numbered."""
        if (present := self.totals > 0).all():
            return self
        renumbered = np.maximum(present.cumsum() - 1.0, 0)
        return WeightedLabels(
            renumbered[self.codes.astype(np.intp)], self.weight, self.totals[present]
        )


def weigh(labels: Labels, weight: np.ndarray | None, class_weight: Any) -> WeightedLabels:
    classes, codes, totals = labels
    if len(classes) < 2:
        only = classes.tolist()[0]
        raise ValueError(
            f"A classifier needs two classes or more, but y has only one class, {only!r}."
        )
    if weight is None and class_weight is None:
        return WeightedLabels(codes, None, totals)
    index = codes.astype(np.intp)
    if weight is not None:
        totals = np.bincount(index, weight, len(classes))
    if class_weight is not None:
        factors = class_factors(class_weight, classes, totals)
        totals, by_class = totals * factors, factors[index]
        weight = by_class if weight is None else np.multiply(by_class, weight, out=by_class)
    if not totals.any():
        raise ValueError("With this class_weight, every row has weight zero.")
    return WeightedLabels(codes, weight, totals)


def class_factors(class_weight: Any, classes: np.ndarray, totals: np.ndarray) -> np.ndarray:
    if class_weight == "balanced":
        fair_share = totals.sum() / np.count_nonzero(totals)
        return np.divide(fair_share, totals, out=np.zeros(len(totals)), where=totals > 0)
    names = classes.tolist()
    # A fold may lack a class, so a spare key is a mistake only if some class has no key.
    spare = [key for key in class_weight if key not in names]
    if spare and (unnamed := [name for name in names if name not in class_weight]):
        raise ValueError(f"The classes, {unnamed}, are not in class_weight, which names {spare}.")
    factors = np.array([class_weight.get(name, 1.0) for name in names], np.float64)
    if not (np.isfinite(factors) & (factors >= 0)).all():
        raise ValueError(f"class_weight must hold finite, non-negative numbers: {class_weight}.")
    return factors
