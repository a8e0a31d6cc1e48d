"""What the classifier and the regressor share: the limits, the fit, and the walk to a leaf."""

import math
from typing import Any

import numpy as np
from scipy.special import xlogy
from sklearn.base import BaseEstimator, MultiOutputMixin, clone
from sklearn.utils import Bunch, check_random_state
from sklearn.utils.validation import check_is_fitted

from clearfit._estimator import settings as rules
from clearfit._estimator.fitting import running
from clearfit._estimator.inputs import canonical, check_X
from clearfit.blocks.centring import power_of_two_near
from clearfit.tree import drawn, levels, pruning
from clearfit.tree.assembly import Targets, assemble
from clearfit.tree.columns import sort_columns
from clearfit.tree.criteria import Mean, Tally
from clearfit.tree.growth import Limits, grow
from clearfit.tree.structure import Tree

ENTROPIES = ("entropy", "log_loss", "gain_ratio")
MAX_ROWS = 2**31 - 1
LEAST_WEIGHT_SHARE = 1e-100  # Of the largest weight. Products of smaller ones would underflow.


def _count_or_share(least: int, most: float) -> rules.Rule:
    return rules.number(
        f"a whole number from {least}, or a share above 0 and up to {most:g}",
        lambda value: value >= least if rules.COUNT.holds(value) else 0 < value <= most,
    )


RULES = {
    "splitter": rules.one_of("best"),
    "max_depth": rules.optional(rules.AT_LEAST_ONE),
    "min_samples_split": _count_or_share(2, 1),
    "min_samples_leaf": _count_or_share(1, 1),
    "min_weight_fraction_leaf": rules.number("from 0 to 0.5", lambda value: 0 <= value <= 0.5),
    "max_features": rules.either(rules.one_of(None, "sqrt", "log2"), _count_or_share(1, 1)),
    "random_state": rules.SEED,
    "max_leaf_nodes": rules.optional(
        rules.Rule("a whole number from 2", lambda value: rules.COUNT.holds(value) and value > 1)
    ),
    "min_impurity_decrease": rules.TOLERANCE,
    "ccp_alpha": rules.number("a number from 0", lambda value: value >= 0),
    "monotonic_cst": rules.one_of(None),
    "categorical_features": rules.either(
        rules.one_of(None, "from_dtype"), rules.Rule("a list", lambda value: np.ndim(value) == 1)
    ),
    "n_jobs": rules.JOBS,
}


class DecisionTree(MultiOutputMixin, BaseEstimator):
    criterion: str
    max_depth: int | None
    min_samples_split: float
    min_samples_leaf: float
    min_weight_fraction_leaf: float
    max_features: Any
    random_state: Any
    max_leaf_nodes: int | None
    min_impurity_decrease: float
    ccp_alpha: float
    categorical_features: Any
    n_jobs: int | None

    def apply(self, X: Any) -> np.ndarray:
        """The number of each row's leaf."""
        if not hasattr(self, "tree_"):
            check_is_fitted(self)
        return self.tree_.leaves_of(self._rows(X, fitting=False), self.n_jobs)

    def decision_path(self, X: Any) -> Any:
        """A sparse (rows, nodes) matrix of the nodes that each row passes."""
        leaves = self.apply(X)
        return self.tree_.paths_to(leaves)

    def get_depth(self) -> int:
        check_is_fitted(self)
        return self.tree_.max_depth

    def get_n_leaves(self) -> int:
        check_is_fitted(self)
        return self.tree_.n_leaves

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each column's share of the fall in impurity."""
        check_is_fitted(self)
        splits = self.tree_.splits
        falls = np.bincount(
            self.tree_.feature[splits], self.tree_.gains()[splits], self.n_features_in_
        )
        return falls / (falls.sum() or 1.0)

    def cost_complexity_pruning_path(self, X: Any, y: Any, sample_weight: Any = None) -> Bunch:
        """`ccp_alphas` at which the pruned tree changes, and its `impurities` there."""
        whole = clone(self).set_params(ccp_alpha=0.0).fit(X, y, sample_weight)
        alphas, impurities = pruning.pruning_path(whole.tree_)
        return Bunch(ccp_alphas=alphas, impurities=impurities)

    def rules(
        self, feature_names: Any = None, *, max_depth: int | None = None, digits: int = 4
    ) -> str:
        """The tree as indented text. `digits` is for the leaves; thresholds have up to 15."""
        from clearfit.tree.text import as_text

        check_is_fitted(self)
        return as_text(self, feature_names, max_depth, digits)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags

    def _rows(self, X: Any, *, fitting: bool) -> Any:
        if fitting:
            self.categories_ = levels.learn(X, self.categorical_features)
        if self.categories_ is not None:
            return levels.encoded(self, X, self.categories_, fitting=fitting)
        return canonical(check_X(self, X, fitting=fitting, by_column=True))

    def _grow(self, X: Any, values: np.ndarray, weight: np.ndarray | None, width: int) -> None:
        """`values` and `width` are as in `Targets`."""
        if X.shape[0] > MAX_ROWS:
            raise ValueError(f"A tree takes at most {MAX_ROWS:,} rows.")
        if weight is not None and not (present := weight > LEAST_WEIGHT_SHARE * weight.max()).all():
            X, values, weight = X[present], values.compress(present, axis=1), weight[present]
        targets = Targets(values, np.empty(0) if weight is None else weight.copy(), width)
        counts = [-1 if each is None else len(each) for each in self.categories_ or ()]
        categorical = np.array(counts) >= 0 if counts else np.zeros(X.shape[1], np.bool_)
        self.n_outputs_, self.max_features_ = len(values), self._max_features(X.shape[1])
        X = X if categorical.any() else drawn.compressed_if_quicker(X, self.max_features_)
        with running(self, X, allow_nan=True) as threads:
            columns = (
                drawn.Drawn.of(X, self.max_features_)
                if drawn.is_quicker(X, self.max_features_)
                else sort_columns(X, categorical, threads)
            )
            criterion, unit = self._criterion(targets, categorical, max(counts, default=0) + 1)
            grove = grow(criterion, columns, self._limits(criterion, unit), self._seed(), threads)
            tree = assemble(grove, X, columns.defaults, categorical, targets, self.criterion)
        if not np.isfinite(tree.impurity[0] * tree.weighted_n_node_samples[0]):
            raise ValueError("y or sample_weight is so large that its sums overflow. Rescale it.")
        if self.max_leaf_nodes is not None:
            tree = pruning.with_best_leaves(tree, self.max_leaf_nodes)
        self.tree_: Tree = pruning.pruned(tree, self.ccp_alpha) if self.ccp_alpha else tree

    def _criterion(
        self, targets: Targets, categorical: np.ndarray, n_groups: int
    ) -> tuple[Mean | Tally, float]:
        """Also the fall in impurity for which its gain is the node's whole weight."""
        (outputs, n), width = targets.values.shape, targets.width
        weight = targets.weight / power_of_two_near(targets.weight.max(initial=0))
        scale = 1.0 if width else power_of_two_near(abs(targets.values).max())
        values, is_entropy = targets.values / scale, self.criterion in ENTROPIES
        if outputs == 1 and width <= 2 and not (is_entropy or categorical.any()):
            return Mean(weight, values, np.empty((1, n))), 2.0 if width else scale * scale
        counts = np.arange(n + 1.0 if is_entropy and not len(weight) else 0.0)
        size = outputs * max(width, 1)
        tally = Tally(
            weight=weight,
            targets=values,
            pull=np.empty((0 if width else outputs, n)),
            is_entropy=is_entropy,
            by_ratio=self.criterion == "gain_ratio",
            x_log_x=xlogy(counts, counts),
            is_categorical=categorical,
            totals=np.empty(size),
            side=np.empty(size),
            terms=np.empty(size),
            groups=np.empty((n_groups, size + 2)),
            keys=np.empty((2, n_groups)),
            order=np.empty(n_groups, np.int64),
        )
        return tally, (1 / math.log(2) if is_entropy else scale * scale) / outputs

    def _limits(self, criterion: Mean | Tally, unit: float) -> Limits:
        n = criterion.targets.shape[1]
        total = float(criterion.weight.sum() or n)

        def rows(limit: float) -> int:
            return min(int(limit), n + 1) if rules.COUNT.holds(limit) else math.ceil(limit * n)

        least_rows = rows(self.min_samples_leaf)
        least_fall = self.min_impurity_decrease * total
        return Limits(
            max_depth=int(min(self.max_depth or n, (self.max_leaf_nodes or n + 1) - 1, n)),
            least_to_split=max(rows(self.min_samples_split), 2 * least_rows),
            least_rows=least_rows,
            least_weight=float(self.min_weight_fraction_leaf) * total * (1 - pruning.ROUNDING),
            least_gain=float(np.divide(least_fall, unit)) if least_fall else 0.0,
            max_features=self.max_features_,
        )

    def _max_features(self, d: int) -> int:
        if isinstance(self.max_features, str):
            return max(int({"sqrt": math.sqrt, "log2": math.log2}[self.max_features](d)), 1)
        if rules.COUNT.holds(self.max_features):
            return min(int(self.max_features), d)
        return max(int((self.max_features or 1) * d), 1)

    def _seed(self) -> int:
        """Without `max_features` the seed only settles ties, so None gives a repeatable tree."""
        if rules.COUNT.holds(self.random_state):
            return int(self.random_state) % 2**63
        if self.random_state is None and self.max_features is None:
            return 0
        return int(check_random_state(self.random_state).randint(2**31 - 1))
