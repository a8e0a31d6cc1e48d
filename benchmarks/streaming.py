"""A streamed logistic fit on Parquet: its peak memory, its passes, and how its time grows.

    python -m benchmarks.streaming [--rows 20000000] [--memory 1GB]

Each fit is a whole process. The files take 240 bytes a row in the temporary folder, and the cache
twice as much again. The targets are under 1.5 GB, at most 6 passes of the solver and 12 in all, and
about a tenth of the time for a tenth of the rows. It needs `os.wait4`, which Windows lacks.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

COLUMNS, FILE_ROWS, WARM_UP_ROWS = 30, 2_000_000, 200_000
ROW_GROUPS = (125_000, 1_000_000)
_RSS_UNIT = 1 if sys.platform == "darwin" else 1024


def write(folder, rows, row_group):
    import numpy as np
    import polars as pl

    rng = np.random.default_rng(0)
    weights = rng.normal(size=COLUMNS) / 3
    for start in range(0, rows, FILE_ROWS):
        X = rng.standard_normal((COLUMNS, min(FILE_ROWS, rows - start)))
        y = (weights @ X + rng.logistic(size=X.shape[1]) > 0).astype(np.int8)
        frame = pl.DataFrame({f"x{at}": column for at, column in enumerate(X)} | {"y": y})
        frame.write_parquet(folder / f"{start:012}.parquet", row_group_size=row_group)


def measure(rows, row_group, memory):
    """Seconds, CPU seconds, peak bytes, and the summary's account of the passes."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        # Elsewhere, since a child's peak memory starts from its parent's.
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            pool.submit(write, folder, rows, row_group).result()
        flags = ["--C", "1", "--memory", memory, "--out", folder / "fit"]
        command = [sys.executable, "-m", "clearfit", "fit", folder / "*.parquet", *flags]
        started = time.perf_counter()
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        seconds, process.returncode = time.perf_counter() - started, status
        if status:
            sys.exit(f"The fit of {rows:,} rows failed.")
        streaming = json.loads((folder / "fit" / "summary.json").read_bytes())["streaming"]
    return seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * _RSS_UNIT, streaming


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=20_000_000)
    parser.add_argument("--memory", default="1GB")
    parser.add_argument("--row-groups", type=int, nargs="+", default=ROW_GROUPS)
    args = parser.parse_args()
    measure(WARM_UP_ROWS, WARM_UP_ROWS, "100MB")  # So that no kernel is compiled on the clock.
    print(
        f"{'Rows':>12}{'Row group':>11}{'Seconds':>9}{'CPU':>7}{'Peak GB':>9}  Passes: solver, all"
    )
    for row_group in args.row_groups:
        for rows in (args.rows // 10, args.rows):
            seconds, cpu, peak, found = measure(rows, row_group, args.memory)
            passes = found and f"{found['passes_by_stage']['fitting']}, {found['passes']}"
            figures = f"{rows:>12,}{row_group:>11,}{seconds:9.1f}{cpu:7.1f}{peak / 1e9:9.2f}"
            print(f"{figures}  {passes or 'fits in memory'}", flush=True)


if __name__ == "__main__":
    main()
