"""A click log from text to model: `clearfit fit --solver sgd` against one pass of Vowpal Wabbit.

    python -m benchmarks.clicks [--rows 5000000] [more flags for clearfit fit]

Each is timed as a whole process on its own format, with the same number of hash bits, and scored
on the same held-out rows. Vowpal Wabbit's learning rate is the best of a grid on those very rows,
and the search is not timed. The target is no more time than it takes, and no worse a loss.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
from scipy.special import expit
from sklearn.metrics import log_loss

import clearfit

# How many values each field has, from a device's type to a user.
SIZES = np.geomspace(4, 1_000_000, 24).astype(int)
ZIPF_EXPONENT, EFFECT_SPREAD, INTERCEPT = 1.1, 0.3, -2.0
HELD_OUT_ROWS, ROWS_AT_A_TIME, WARM_UP_ROWS = 500_000, 500_000, 20_000
MOST_SECONDS = 600
RATES = (0.03, 0.06, 0.125, 0.25, 0.5, 1.0)
_NAMESPACES = "abcdefghijklmnopqrstuvwx"
# The package on PyPI has no program of its own. Its workspace runs the same native loop.
_VW = "import sys, vowpalwabbit as vw; vw.Workspace(arg_list=sys.argv[1:]).finish()"


class ClickLog:
    """Fields of hexadecimal codes with Zipf's frequencies. Each code adds to a click's log odds."""

    def __init__(self, seed):
        self.rng = rng = np.random.default_rng(seed)
        self.codes = [
            pl.Series([f"x{code:07x}" for code in rng.choice(16**7, size, replace=False).tolist()])
            for size in SIZES
        ]
        self.effects = [rng.normal(0, EFFECT_SPREAD, size) for size in SIZES]
        self.shares = [np.cumsum(np.arange(1, size + 1) ** -ZIPF_EXPONENT) for size in SIZES]

    def draw(self, rows):
        drawn = [each.searchsorted(self.rng.random(rows) * each[-1]) for each in self.shares]
        scores = INTERCEPT + sum(each[at] for each, at in zip(self.effects, drawn, strict=True))
        fields = zip(_NAMESPACES, self.codes, drawn, strict=True)
        clicks = (self.rng.random(rows) < expit(scores)).astype(int)
        return pl.DataFrame({name: codes[at] for name, codes, at in fields} | {"click": clicks})

    def write(self, stem, rows):
        """The same rows as stem.csv and stem.vw."""
        parts = [pl.format(f"|{name} {{}}", name) for name in _NAMESPACES]
        line = pl.concat_str(2 * pl.col("click") - 1, *parts, separator=" ")
        with stem.with_suffix(".csv").open("wb") as csv, stem.with_suffix(".vw").open("wb") as vw:
            for start in range(0, rows, ROWS_AT_A_TIME):
                frame = self.draw(min(ROWS_AT_A_TIME, rows - start))
                frame.write_csv(csv, include_header=start == 0)
                frame.select(line).write_csv(vw, include_header=False, quote_style="never")


def timed(*arguments):
    """The seconds that a new Python process takes."""
    started = time.perf_counter()
    command = [sys.executable, *map(str, arguments)]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL, timeout=MOST_SECONDS)
    return time.perf_counter() - started


def run_vw(folder, bits, rate):
    """Seconds, and the held-out rows' probabilities."""
    model, scores = folder / "model.vw", folder / "scores.txt"
    learning = ("--loss_function", "logistic", "-b", bits, "-l", rate)
    seconds = timed("-c", _VW, "--quiet", "-d", folder / "train.vw", "-f", model, *learning)
    timed("-c", _VW, "--quiet", "-d", folder / "held.vw", "-t", "-i", model, "-p", scores)
    return seconds, expit(np.loadtxt(scores))


def run_clearfit(folder, bits, flags, held):
    """The same. A small file goes first, so that no kernel is compiled on the clock."""
    for data in ("warm.csv", "train.csv"):
        command = ("fit", folder / data, "--positive", 1, "--hash-bits", bits, *flags)
        seconds = timed("-m", "clearfit", *command, "--out", folder / "fit")
    return seconds, clearfit.load(folder / "fit" / "model.clearfit").predict_proba(held)[:, 1]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0], allow_abbrev=False)
    parser.add_argument("--rows", type=int, default=5_000_000)
    parser.add_argument("--bits", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--rates", type=float, nargs="+", default=RATES)
    args, flags = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as name:
        folder, log = Path(name), ClickLog(args.seed)
        sizes = {"held": min(HELD_OUT_ROWS, args.rows), "warm": WARM_UP_ROWS, "train": args.rows}
        for stem, rows in sizes.items():
            log.write(folder / stem, rows)
        held = pl.read_csv(folder / "held.csv")

        def show(name, seconds, p):
            loss = log_loss(held["click"], p)
            print(f"{name:<28}{seconds:7.2f} s   log loss {loss:.5f}", flush=True)
            return loss, seconds

        print(f"{args.rows:,} rows of {len(SIZES)} fields, {args.bits} bits")
        rival = min(
            show(f"Vowpal Wabbit, rate {rate}", *run_vw(folder, args.bits, rate))
            for rate in args.rates
        )
        _, ours = (
            show(f"clearfit, {solver}", *run_clearfit(folder, args.bits, flags + given, held))
            for solver, given in (("exact", []), ("sgd", ["--solver", "sgd"]))
        )
    print(
        f"Against the best rate, sgd takes {ours[1] / rival[1]:.2f} times as long, and its loss "
        f"differs by {ours[0] - rival[0]:+.5f}. The target is at most 1 and at most 0."
    )


if __name__ == "__main__":
    main()
