"""Races against other libraries. Run `python -m benchmarks --help`."""

import os

# They would slow the rivals' matrix products, unless the run is meant to mimic an older processor.
if "NUMBA_CPU_NAME" not in os.environ:
    os.environ.pop("OPENBLAS_CORETYPE", None)
    os.environ.pop("OPENBLAS_L2_SIZE", None)
# An installed package has its bytecode, so a checkout's processes must be free to write theirs.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
