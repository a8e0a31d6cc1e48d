"""The decorators for compiled code.

A `kernel` is called from Python. It is serial, releases the GIL, never allocates (its caller
passes outputs and scratch space), and is cached on disk. A `step` is a part of a kernel.
"""

import hashlib
import pickle
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numba
import numpy as np
from numba.core import caching, event
from numba.core.runtime import rtsys
from numba.extending import overload, register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])
# An integer inside a kernel, of either sign. An unsigned index spares a test for negative ones.
Whole = Any

# Fused multiply-add only: the other fast-maths flags delete NaN checks or undo a centring.
# Without Numba's allocator (_nrt) there is no reference counting inside loops.
_OPTIONS = {
    "fastmath": {"contract"},
    "error_model": "numpy",
    "_nrt": False,
    "no_cfunc_wrapper": True,
}
_STEP_OPTIONS = {**_OPTIONS, "forceinline": True}


def kernel(function: Function) -> Function:
    """Compile `function` on its first call with each combination of argument types."""
    dispatcher = numba.njit(function, nogil=True, **_OPTIONS)
    with suppress(RuntimeError):  # No folder is writable: compile in every process.
        dispatcher._cache = _KernelCache(function)
    return dispatcher


def step(function: Function) -> Function:
    """Let kernels call `function`, at no cost for the call."""
    return register_jitable(**_STEP_OPTIONS)(function)


def by_storage(dense: Callable[..., Any], **by_name: Callable[..., Any]) -> Callable[..., Any]:
    """A step chosen by its first argument: `dense` for an array, else as in `by_kind`."""
    return by_kind(ndarray=dense, **by_name)


def by_kind(**by_name: Callable[..., Any]) -> Callable[..., Any]:
    """A step chosen by the name of its first argument, a named tuple. Only that one is compiled."""

    def either(*args: Any) -> Any:
        raise TypeError("only kernels can call a step")

    @overload(either, jit_options=_STEP_OPTIONS, strict=False)
    def choose(*args: Any) -> Any:
        is_array = isinstance(args[0], numba.types.Array)
        return by_name["ndarray" if is_array else args[0].instance_class.__name__]

    return either


def frozen(array: np.ndarray) -> np.ndarray:
    """A read-only view. Users' arrays reach kernels this way, so one build serves them all."""
    view = array.view()
    view.setflags(write=False)
    return view


class _FileForEachKey(caching.IndexDataCacheFile):
    """A kernel's builds, each in a file that is named after its key and says what it holds.

    Numba numbers the files from a shared index, without a lock. Two processes can then take one
    number for different types, and the code for one type is later run on the other.
    """

    def save(self, key: Any, data: Any) -> None:
        with self._open_for_write(self._path(key)) as file:
            pickle.dump((self._version, self._source_stamp), file)
            file.write(self._dump((key, data)))

    def load(self, key: Any) -> Any:
        with self._path(key).open("rb") as file:
            if pickle.load(file) != (self._version, self._source_stamp):
                return None  # The rest may name classes that no longer exist.
            stored_key, data = pickle.load(file)
        return data if stored_key == key else None

    def _path(self, key: Any) -> Path:
        number = int.from_bytes(hashlib.sha256(repr(key).encode()).digest()[:6])
        return Path(self._data_path(self._data_name(number)))


class _KernelCache(caching.FunctionCache):
    """Numba's disk cache, which by itself watches only the file that holds the kernel."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        stamp = (self._impl.locator.get_source_stamp(), _compiled_source_digest())
        self._cache_file = _FileForEachKey(self.cache_path, self._impl.filename_base, stamp)

    def load_overload(self, signature: Any, context: Any) -> Any:
        # Numba would first import all that it needs to compile, which takes 0.1 s.
        rtsys.initialize(context)
        with suppress(OSError, EOFError, pickle.UnpicklingError):  # Absent, or cut short.
            return self._load_overload(signature, context)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError):  # A full disk must not fail a fit.
            super().save_overload(signature, compiled)


@cache
def _compiled_source_digest() -> str:
    """A hash of the runtime, and of every other module that defines a part of some kernel."""
    runtime = Path(__file__).parent
    sources = ((path, path.read_bytes()) for path in sorted(runtime.parent.rglob("*.py")))
    compiled = (
        text
        for path, text in sources
        if runtime in path.parents or b"@step" in text or b"@intrinsic" in text
    )
    return hashlib.sha256(b"".join(compiled)).hexdigest()


class _FirstCompile(event.Listener):
    def __init__(self, callback: Callable[[], object]) -> None:
        self._waiting = [callback]

    def on_start(self, _: event.Event) -> None:
        if self._waiting:
            self._waiting.pop()()

    def on_end(self, _: event.Event) -> None:
        pass


@contextmanager
def on_first_compile(callback: Callable[[], object]) -> Iterator[None]:
    """Call `callback` once if a kernel is not in the disk cache and has to be compiled."""
    with event.install_listener("numba:compile", _FirstCompile(callback)):
        yield
