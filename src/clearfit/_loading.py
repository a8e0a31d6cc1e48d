"""Importing the large libraries without the collector's repeated searches for garbage."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager

MANY_MODULES = 100


@contextmanager
def loading(for_good: bool = False) -> Iterator[None]:
    """A command loads `for_good`: no later search, not even the one at exit, visits them."""
    was_on, n_modules = gc.isenabled(), len(sys.modules)
    gc.disable()
    try:
        yield
    finally:
        if for_good and len(sys.modules) > n_modules + MANY_MODULES:
            gc.freeze()
        if was_on:
            gc.enable()
