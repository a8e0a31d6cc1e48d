import gc
import operator
import threading
import time
import weakref

import joblib
import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from clearfit._runtime.pool import cores, for_each, map_reduce, stop_if_abandoned


def blas_threads():
    return [entry["num_threads"] for entry in threadpool_info() if entry["user_api"] == "blas"]


def test_results_merge_in_order_whoever_finishes_first():
    second_is_done = threading.Event()

    def task(i):
        if i == 0:
            assert second_is_done.wait(30), "no other thread took part"
        if i == 1:
            second_is_done.set()
        return [i]

    assert map_reduce(task, range(20), operator.add, threads=3) == list(range(20))


@pytest.mark.parametrize("error", [ValueError, KeyboardInterrupt])
def test_an_error_reaches_the_caller_and_cancels_the_rest(error):
    started, caller = [], threading.current_thread()

    def task(i):
        started.append(i)
        if threading.current_thread() is caller:
            raise error
        time.sleep(0.005)
        return 0

    with pytest.raises(error):
        map_reduce(task, range(2000), operator.add, threads=2)
    time.sleep(0.05)
    count = len(started)
    time.sleep(0.05)
    assert len(started) == count < 2000


def test_an_error_in_a_pool_thread_reaches_the_caller():
    failed, caller = threading.Event(), threading.current_thread()

    def task(_):
        if threading.current_thread() is caller:
            return failed.wait(30)
        failed.set()
        raise MemoryError

    with pytest.raises(MemoryError):
        map_reduce(task, range(4), operator.add, threads=2)


def test_idle_threads_let_go_of_the_data():
    data = np.ones(3)
    alive = weakref.ref(data)
    assert map_reduce(np.sum, [data] * 8, operator.add, threads=2) == 24
    del data
    for _ in range(500):
        gc.collect()
        if alive() is None:
            break
        time.sleep(0.01)
    assert alive() is None


def test_blas_is_held_to_one_thread_until_the_last_caller_leaves():
    before = blas_threads()
    with cores(None) as outer:
        with cores(None) as inner:
            assert inner == outer
        assert set(blas_threads()) <= {1}
    assert blas_threads() == before


def test_thread_count_follows_n_jobs_and_the_callers_limit():
    with threadpool_limits(1), cores(None) as threads:
        assert threads == 1
    with cores(1) as threads:
        assert threads == 1
    with cores(10_000) as threads:
        assert threads == joblib.cpu_count()


def test_a_long_task_ends_once_its_caller_has_left():
    started, ended = threading.Event(), threading.Event()

    def task(_):
        if threading.current_thread() is threading.main_thread():
            started.wait(30)
            raise KeyboardInterrupt
        started.set()
        try:
            while True:
                stop_if_abandoned()
        finally:
            ended.set()

    with pytest.raises(KeyboardInterrupt):
        for_each(task, range(2), 2)
    assert ended.wait(30)
