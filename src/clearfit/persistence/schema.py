"""Every class that a model file may hold, and which of its attributes are stored.

Names and fields are the file format: never rename or remove one. A class may move, and may gain
optional fields.
"""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from typing import Any


@dataclass(frozen=True)
class Kind:
    """How one class is stored. Its constructor's arguments are stored for an estimator."""

    home: str  # "module:Class". Imported only when needed, as some live in higher layers.
    fields: str  # Attributes, separated by spaces. One that ends in "?" may be absent.
    is_consistent: Callable[[Any], bool] | None = None

    def load_class(self) -> type:
        module, name = self.home.split(":")
        return getattr(import_module(module), name)

    @property
    def required(self) -> list[str]:
        return [field for field in self.fields.split() if not field.endswith("?")]

    @property
    def stored(self) -> list[str]:
        return self.fields.replace("?", "").split()


def _linear_shapes_agree(model: Any) -> bool:
    # Compiled kernels do not check bounds, so wrong shapes must stop here.
    scores = 1 if len(model.classes_) == 2 else len(model.classes_)
    shapes = (model.coef_.shape, model.intercept_.shape)
    return shapes == ((scores, model.n_features_in_), (scores,)) and model.coef_.dtype.kind == "f"


_LINEAR = "coef_ intercept_ classes_ n_features_in_ feature_names_in_? n_iter_ converged_ history_"

KINDS = {
    "LogisticRegression": Kind(
        "clearfit.linear.logistic:LogisticRegression", _LINEAR, _linear_shapes_agree
    ),
    "History": Kind("clearfit.optim:History", "loss seconds grad_norm"),
    "TableModel": Kind(
        "clearfit.workflow.model:TableModel",
        "columns target has_header encoders estimator positive missing",
        lambda model: model.is_consistent(),
    ),
    "Column": Kind("clearfit.tables:Column", "name kind reason decimal percent date_order levels"),
    "NumberEncoder": Kind(
        "clearfit.workflow.encoding:NumberEncoder", "name fill centre scale flags_missing"
    ),
    "CategoryEncoder": Kind(
        "clearfit.workflow.encoding:CategoryEncoder", "name reference terms term_of_code"
    ),
}


def name_of(value: object) -> str | None:
    """The stable name of this value's class, if it has one. A subclass has none."""
    cls = type(value)
    for name, kind in KINDS.items():
        if kind.home.endswith(f":{cls.__name__}") and kind.load_class() is cls:
            return name
    return None
