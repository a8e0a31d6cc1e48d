import _thread
import signal
import subprocess
import sys
import threading

import numpy as np
import pytest

from clearfit._runtime import long_calls
from clearfit._runtime.long_calls import LONG_WORK, interruptible


@pytest.fixture
def ctrl_c_is_heard():
    """A process that a shell starts in the background ignores it."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.mark.usefixtures("ctrl_c_is_heard")
def test_ctrl_c_does_not_wait_for_the_call():
    released, ended = threading.Event(), threading.Event()

    def call():
        _thread.interrupt_main()
        released.wait(60)
        ended.set()

    with pytest.raises(KeyboardInterrupt):
        interruptible(call, LONG_WORK)()
    assert not ended.is_set()
    released.set()


ABANDONING = """
import _thread, sys, numpy as np
from clearfit._runtime.long_calls import LONG_WORK, interruptible

def endless(matrix):
    matrix @ matrix
    _thread.interrupt_main()
    while True:
        np.linalg.qr(matrix)

try:
    interruptible(endless, LONG_WORK)(np.random.default_rng(0).random((2000, 2000)))
except KeyboardInterrupt:
    print("heard", end="")
    sys.exit(130)
"""


@pytest.mark.usefixtures("ctrl_c_is_heard")
def test_the_program_ends_while_an_abandoned_call_runs():
    ended = subprocess.run([sys.executable, "-c", ABANDONING], capture_output=True, timeout=60)
    assert (ended.returncode, ended.stdout) == (130, b"heard")


def test_errors_and_numpy_settings_cross_over():
    with np.errstate(divide="raise"), pytest.raises(FloatingPointError):
        interruptible(np.log, LONG_WORK)(0.0)


@pytest.mark.parametrize("long_work", [0, np.inf])
def test_factors_on_either_route(monkeypatch, long_work):
    monkeypatch.setattr(long_calls, "LONG_WORK", long_work)
    A = np.random.default_rng(0).normal(size=(9, 6))
    S = A.T @ A
    R, failed = long_calls.upper_cholesky(S)
    assert not failed
    assert long_calls.upper_cholesky(-S)[1]
    np.testing.assert_allclose(R, np.linalg.cholesky(S).T)
    np.testing.assert_allclose(long_calls.upper_inverse(R) @ R, np.eye(6), atol=1e-12)
    R, pivots, rank = long_calls.pivoted_cholesky(A @ A.T, 1e-10)
    assert rank == 6
    np.testing.assert_allclose(R[:6].T @ R[:6], A[pivots] @ A[pivots].T, atol=1e-12)
