"""Ending in good order when another program asks for it."""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def tidying_if_terminated() -> Iterator[None]:
    """SIGTERM unwinds as Ctrl-C does, so that temporary files are removed."""
    before = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)
