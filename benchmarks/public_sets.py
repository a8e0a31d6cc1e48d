"""Trees, the kernel SVM and neighbours beside scikit-learn's: python -m benchmarks.public_sets"""

from functools import partial

import numpy as np

from benchmarks import contenders, data
from benchmarks.measure import median_seconds

SECONDS = 0.3
SETS = {"iris": None, "spambase": None, "adult": 10_000, "skin": 30_000, "mnist": 5_000}
MODELS = {"DecisionTreeClassifier": "tree", "SVC": "svm", "KNeighborsClassifier": "neighbors"}


def measure(make, X, y):
    """Seconds to fit four fifths and for a fresh model to predict the rest, and its accuracy."""
    cut = 4 * len(y) // 5
    fit = median_seconds(lambda: make().fit(X[:cut], y[:cut]), SECONDS)
    model = make().fit(X[:cut], y[:cut])
    if hasattr(model, "kneighbors"):  # Its first prediction may build an index.
        both = median_seconds(lambda: make().fit(X[:cut], y[:cut]).predict(X[cut:]), SECONDS)
        predict = both - fit
    else:
        predict = median_seconds(lambda: model.predict(X[cut:]), SECONDS)
    return fit, predict, model.score(X[cut:], y[cut:])


def main():
    print("| Model | Data | `fit` | Ratio | `predict` | Ratio | Accuracy: ours, theirs |")
    print("| --- " * 7 + "|")
    for model, module in MODELS.items():
        for name, rows_for_svm in SETS.items():
            X, y = getattr(data, name)(None)
            rows = np.random.default_rng(0).permutation(len(y))
            rows = rows[: rows_for_svm if model == "SVC" else None]
            peer = partial(contenders.estimator, f"sklearn.{module}.{model}")
            makers = [partial(contenders.estimator, f"clearfit.{model}"), peer]
            makers += [partial(peer, n_jobs=-1)] * (module == "neighbors")
            ours, *theirs = (measure(make, X[rows], y[rows]) for make in makers)
            fit, predict, accuracy = np.min(theirs, axis=0)
            print(
                f"| {model} | {name}, {len(rows):,} × {X.shape[1]} "
                f"| {ours[0] * 1e3:.3g} ms | {fit / ours[0]:.1f}× "
                f"| {ours[1] * 1e3:.3g} ms | {predict / ours[1]:.1f}× "
                f"| {ours[2]:.4f}, {accuracy:.4f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
