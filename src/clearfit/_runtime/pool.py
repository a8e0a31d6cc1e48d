"""One pool of threads for all models, and the rule for how many of them a call may use.

The caller works beside the pool's threads and never waits for one that has not started, so any
number of callers can share the pool. Results merge in the order of the items, whichever thread
made them, so they do not depend on the number of threads.
"""

import contextvars
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from functools import cache
from queue import SimpleQueue
from typing import Any, Generic, NoReturn, TypeVar

import joblib
from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Sum = TypeVar("Sum")

_helped: contextvars.ContextVar[tuple["_Job", ...]] = contextvars.ContextVar("helped", default=())


def map_reduce(
    task: Callable[[Item], Sum],
    items: Sequence[Item],
    merge: Callable[[Sum, Sum], Sum],
    threads: int,
) -> Sum:
    """merge(...merge(task(items[0]), task(items[1]))...), computed on up to `threads` threads."""
    job = _Job(task, items, merge)
    try:
        _pool.invite(job, min(threads, len(items)) - 1)
        job.work()
        return job.result()
    finally:
        job.close()  # After Ctrl-C or an error, the other threads take no further item.


def for_each(task: Callable[[Item], None], items: Sequence[Item], threads: int) -> None:
    map_reduce(task, items, lambda _, __: None, threads)


def stop_if_abandoned() -> None:
    """For a long task to call now and then. It ends on a pool thread whose caller has left."""
    if any(job.is_over for job in _helped.get()):
        raise CancelledError


def all_succeed(task: Callable[[Item], bool], items: Sequence[Item], n_jobs: int | None) -> bool:
    """Run every task. A single one skips the pool, as a prediction for one row must."""
    if len(items) == 1:
        return task(items[0])
    with cores(n_jobs) as threads:
        return map_reduce(task, items, min, threads)


@contextmanager
def cores(n_jobs: int | None) -> Iterator[int]:
    """Yield the number of threads to use, and meanwhile hold BLAS to one thread.

    BLAS threads would spin on the cores that the pool needs, and their number changes rounding.
    `n_jobs=None` means every core that the caller's limits (threadpoolctl, joblib,
    OMP_NUM_THREADS) allow; −1 is all of those, −2 all but one.
    """
    pool = _pool
    allowed = pool.hold_blas()
    try:
        n_jobs = n_jobs or -1
        yield min(n_jobs, _core_count()) if n_jobs > 0 else max(allowed + 1 + n_jobs, 1)
    finally:
        pool.release_blas()


def _give_up(_: object) -> NoReturn:
    raise CancelledError


class _Job(Generic[Item, Sum]):
    def __init__(
        self, task: Callable[[Item], Sum], items: Sequence[Item], merge: Callable[[Sum, Sum], Sum]
    ) -> None:
        self._task, self._items, self._merge = task, items, merge
        self._taken = self._merged = 0
        self.is_over = False
        self._early: dict[int, Sum] = {}
        self._sum: Sum
        self._error: Exception | None = None
        self._taking, self._merging = threading.Lock(), threading.Lock()
        self._done: SimpleQueue[None] = SimpleQueue()

    def help(self) -> None:
        _helped.set((*_helped.get(), self))
        self.work()

    def work(self) -> None:
        try:
            while (index := self._take()) < len(self._items):
                self._deliver(index, self._task(self._items[index]))
        except Exception as error:
            self._error = error
            self.cancel()
            self._done.put(None)

    def cancel(self) -> None:
        with self._taking:
            self._taken = len(self._items)

    def close(self) -> None:
        """An invitation may wait long for a busy thread, and must not keep the task's arrays."""
        self.cancel()
        self.is_over, self._task = True, _give_up

    def result(self) -> Sum:
        self._done.get()
        if self._error is not None:
            raise self._error
        return self._sum

    def _take(self) -> int:
        with self._taking:
            self._taken += 1
            return self._taken - 1

    def _deliver(self, index: int, part: Sum) -> None:
        with self._merging:
            self._early[index] = part
            while self._merged in self._early:
                part = self._early.pop(self._merged)
                self._sum = self._merge(self._sum, part) if self._merged else part
                self._merged += 1
            if self._merged == len(self._items):
                self._done.put(None)


class _Pool:
    def __init__(self) -> None:
        self._invitations: SimpleQueue[tuple[contextvars.Context, _Job]] = SimpleQueue()
        self._size = 0
        self._lock = threading.Lock()
        self._blas_holders = 0
        self._blas_threads: list[tuple[Any, int]] = []
        self._allowed = 1

    def invite(self, job: _Job, helpers: int) -> None:
        with self._lock:
            while self._size < helpers:
                threading.Thread(target=self._serve, name="clearfit", daemon=True).start()
                self._size += 1
        for _ in range(helpers):
            self._invitations.put((contextvars.copy_context(), job))  # np.errstate lives there.

    def _serve(self) -> None:
        while True:
            context, job = self._invitations.get()
            context.run(job.help)
            del context, job  # An idle thread must not keep the user's data alive.

    def hold_blas(self) -> int:
        """Limit BLAS to one thread; return the limit that stood before any caller did so."""
        with self._lock:
            if not self._blas_holders:
                limits = [(library, library.num_threads) for library in _libraries()]
                self._allowed = min([_core_count(), *(count for _, count in limits)])
                self._blas_threads = [pair for pair in limits if pair[0].user_api == "blas"]
                for library, _ in self._blas_threads:
                    library.set_num_threads(1)
            self._blas_holders += 1
            return self._allowed

    def release_blas(self) -> None:
        with self._lock:
            self._blas_holders -= 1
            if not self._blas_holders:
                self.restore_blas()

    def restore_blas(self) -> None:
        for library, count in self._blas_threads:
            library.set_num_threads(count)
        self._blas_threads = []


@cache
def _libraries() -> list[Any]:
    return ThreadpoolController().lib_controllers  # The search takes milliseconds.


@cache
def _core_count() -> int:
    return joblib.cpu_count()


def _start_afresh() -> None:
    """A forked child has none of its parent's threads, but may have their locks and limits."""
    global _pool
    _pool.restore_blas()
    _pool = _Pool()


_pool = _Pool()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_start_afresh)
