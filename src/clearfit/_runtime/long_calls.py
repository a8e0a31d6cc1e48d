"""Calls into LAPACK that may take many seconds, made so that Ctrl-C is still heard.

Python hears a signal only between calls, so a long call goes to a thread of its own while the
caller waits. That needs the GIL, which NumPy's `linalg` and SciPy's `qr` release. SciPy's other
wrappers keep it, so three of their routines are called directly here.
"""

import atexit
import contextvars
import ctypes
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import Any, TypeVar, cast

import numpy as np
from numba.extending import get_cython_function_address
from scipy.linalg import lapack

Function = TypeVar("Function", bound=Callable[..., Any])

LONG_WORK = 1e9  # Multiplications. The slowest routines, such as eigh, then take half a second.
WAKING_SECONDS = 0.1  # On Windows, Ctrl-C does not end a wait.
THREAD_NAME = "clearfit-long-call"


def interruptible(function: Function, work: float) -> Function:
    """`function`, which must write to nothing that lasts: after Ctrl-C it runs on to its end."""
    if work < LONG_WORK:
        return function

    def on_a_thread(*args: Any, **kwargs: Any) -> Any:
        outcome: Future[Any] = Future()

        def run() -> None:
            try:
                outcome.set_result(function(*args, **kwargs))
            except BaseException as error:
                outcome.set_exception(error)

        # An executor's thread would keep the program from ending. np.errstate is in the context.
        in_context = contextvars.copy_context().run
        threading.Thread(target=in_context, args=[run], name=THREAD_NAME, daemon=True).start()
        while not outcome.done():
            wait([outcome], WAKING_SECONDS)
        return outcome.result()

    return cast(Function, on_a_thread)


@atexit.register
def _exit_past_abandoned_calls() -> None:
    """OpenBLAS's destructor hangs during a call, so skip it. Python still ends as usual."""
    if sys.platform == "linux" and any(each.name == THREAD_NAME for each in threading.enumerate()):
        libc = ctypes.CDLL(None)
        if hasattr(libc, "on_exit"):
            libc.on_exit(libc._exit, None)  # It is called with the exit status.


def upper_cholesky(S: np.ndarray) -> tuple[np.ndarray, int]:
    """R with RᵀR = S, and a number that is 0 unless that failed."""
    if len(S) ** 3 < LONG_WORK:
        return lapack.dpotrf(S.T)
    R = _upper_triangle(S.T)
    return R, _in_place("dpotrf", b"U", len(R), R, len(R))


def pivoted_cholesky(S: np.ndarray, tolerance: float) -> tuple[np.ndarray, np.ndarray, int]:
    """R with RᵀR = S[pivots][:, pivots] in its first `rank` rows, the pivots, and the rank."""
    R, n = _upper_triangle(S.T), len(S)
    pivots, rank = np.zeros(n, np.intc), np.zeros(1, np.intc)
    _in_place("dpstrf", b"U", n, R, n, pivots, rank, np.array(tolerance), np.empty(2 * n))
    return R, pivots - 1, int(rank[0])


def upper_inverse(R: np.ndarray) -> np.ndarray:
    """The inverse of an upper-triangular matrix."""
    if len(R) ** 3 < LONG_WORK:
        return lapack.dtrtri(R)[0]
    inverse = _upper_triangle(R)
    _in_place("dtrtri", b"U", b"N", len(R), inverse, len(R))
    return inverse


def _upper_triangle(matrix: np.ndarray) -> np.ndarray:
    return np.asfortranarray(np.tril(matrix.T).T, np.float64)


def _in_place(name: str, *arguments: bytes | int | np.ndarray) -> int:
    """Call a routine, whose arguments are all pointers, and return its last one, `info`."""
    info = np.zeros(1, np.intc)
    arrays = [np.asarray(each, np.intc if isinstance(each, int) else None) for each in arguments]
    pointers = [each.ctypes.data_as(ctypes.c_void_p) for each in (*arrays, info)]  # They own them.
    address = get_cython_function_address("scipy.linalg.cython_lapack", name)
    routine = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * len(pointers))(address)
    interruptible(routine, max(each.size for each in arrays) ** 1.5)(*pointers)
    return int(info[0])
