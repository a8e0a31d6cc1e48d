"""Whole-process times: a script that imports a library and makes one small fit."""

import os
import statistics
import subprocess
import sys
import tempfile
import time

SCRIPT = """
import numpy as np
from {} import LogisticRegression
X = np.random.default_rng(0).standard_normal((500, 2))
LogisticRegression().fit(X, X.sum(axis=1) > np.sin(np.arange(500)))
"""
RUNS = 5


def rows():
    def cold():
        with tempfile.TemporaryDirectory() as empty:
            return _seconds("clearfit", NUMBA_CACHE_DIR=empty)

    _seconds("clearfit")
    rounds = [(_seconds("sklearn.linear_model"), _seconds("clearfit"), cold()) for _ in range(RUNS)]
    rival, warm, first = map(statistics.median, zip(*rounds, strict=True))
    for name, seconds, limit in ("kernel cache warm", warm, 1.5), ("first run ever", first, 8):
        yield name, f"{seconds:.2f} s", f"{rival:.2f} s", f"{seconds / rival:.2f}×", f"{limit}×"


def _seconds(module, **environment):
    started = time.perf_counter()
    command = [sys.executable, "-c", SCRIPT.format(module)]
    subprocess.run(command, check=True, env=os.environ | environment)
    return time.perf_counter() - started
