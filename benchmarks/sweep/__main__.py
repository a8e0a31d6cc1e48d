"""Draw cases, time both libraries, and print the ratios from the worst up."""

import argparse
import sys
import time
import warnings
from statistics import geometric_mean, median
from typing import NamedTuple

import numpy as np

from benchmarks.sweep.cases import draw_case, draw_rows, laid_out
from benchmarks.sweep.models import MODELS

QUALITY = 1e-6
LEAST_SECONDS, LONG_CALL = 0.05, 0.5
SEARCH_SECONDS = 2.0  # A rival's search for a tolerance ends here, and its last time then counts.
PREDICTED_SHARE = 4


class Row(NamedTuple):
    ratio: float
    model: str
    call: str
    case: str
    seconds: float


def timed(call, clock):
    """The median of a few calls after a warm-up, or one call if it is long."""
    times = []
    while len(times) < 4 or sum(times[1:]) < LEAST_SECONDS:
        before = clock()
        call()
        times.append(clock() - before)
        if len(times) > 1 and times[-1] > LONG_CALL:
            break
    return median(times[1:])


def run_case(model, seed, clock):
    rng = np.random.default_rng(seed)
    case = draw_case(rng, model)
    X, y, weight = draw_rows(rng, case, model.task)
    given, new = laid_out(X, case.layout), laid_out(X[::PREDICTED_SHARE] * 0.9, case.layout)
    extra = {} if weight is None else {"sample_weight": weight}

    def fit(make):
        return make().fit(given, y, **extra)

    def objective(fitted):
        return model.objective(fitted, case, X, y, np.ones(len(y)) if weight is None else weight)

    def times(make):
        fitted, found = fit(make), {"fit": timed(lambda: fit(make), clock)}
        for name in filter(lambda name: hasattr(fitted, name), ("predict", "predict_proba")):
            if hasattr(fitted, "kneighbors"):  # The first prediction may build an index.
                found[name] = (
                    timed(lambda name=name: getattr(fit(make), name)(new), clock) - found["fit"]
                )
            else:
                found[name] = timed(lambda name=name: getattr(fitted, name)(new), clock)
        return found

    def loosest(series):
        """One that never reaches our quality is timed at its last try, which favours it."""
        started = time.perf_counter()
        for options in series:
            make = model.theirs(case, X, options)
            is_there = not model.objective or objective(fit(make)) <= goal
            if is_there or time.perf_counter() - started > SEARCH_SECONDS:
                break
        return make

    ours = model.ours(case, X)
    goal = model.objective and objective(fit(ours)) * (1 + QUALITY)
    own, rivals = times(ours), [times(loosest(series)) for series in model.rivals(case)]
    return [
        Row(
            min(each[call] for each in rivals) / seconds,
            model.name,
            call,
            f"{case} ({seed[-1]})",
            seconds,
        )
        for call, seconds in own.items()
    ]


def report(rows, shown):
    print("| Estimator | `fit` | `predict` | `predict_proba` | Least |\n" + "| --- " * 5 + "|")
    for name in dict.fromkeys(row.model for row in rows):
        own = [row for row in rows if row.model == name]
        ratios = (
            [row.ratio for row in own if row.call == call]
            for call in ("fit", "predict", "predict_proba")
        )
        cells = [f"{geometric_mean(each):.1f}×" if each else "" for each in ratios]
        print(f"| {name} | {' | '.join(cells)} | {min(own).ratio:.2f}× |")
    slower = sum(row.ratio < 1 for row in rows)
    mean = geometric_mean(row.ratio for row in rows)
    print(f"\nGeometric mean of {len(rows)} timings: {mean:.1f}×. Slower: {slower}.\n")
    print("| Ratio | Call | Case (number) | clearfit |\n" + "| --- " * 4 + "|")
    for row in sorted(rows)[:shown]:
        call, time_taken = f"{row.model}.{row.call}", f"{row.seconds * 1e3:,.2f} ms"
        print(f"| {row.ratio:.2f}× | {call} | {row.case} | {time_taken} |")


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.sweep", description=__doc__)
    parser.add_argument("names", nargs="*", help="estimators; all by default")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--cases", type=int, default=8, help="for each estimator")
    parser.add_argument("--only", type=int, help="the number of one case")
    parser.add_argument("--shown", type=int, default=15, help="of the worst timings")
    parser.add_argument("--cpu", action="store_true", help="count processor time, not the clock")
    arguments, rows = parser.parse_args(), []
    warnings.simplefilter("ignore")
    clock = time.process_time if arguments.cpu else time.perf_counter
    for at, model in enumerate(MODELS):
        if model.name in arguments.names or not arguments.names:
            print(model.name, file=sys.stderr, flush=True)
            for number in range(arguments.cases) if arguments.only is None else [arguments.only]:
                rows += run_case(model, [arguments.seed, at, number], clock)
    report(rows, arguments.shown)


if __name__ == "__main__":
    main()
