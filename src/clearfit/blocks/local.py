"""Parts that this process makes a few at a time, and keeps in temporary files."""

import mmap
import pickle
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import count, pairwise
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

import numpy as np

from clearfit._runtime.pool import cores, map_reduce
from clearfit.blocks.parts import Parts, Task, Value
from clearfit.errors import UserError

ALIGNMENT = 64
MAPPED_BYTES = 1 << 16  # A smaller value is cheaper to hold than to read back.
GATHERED_SHARE = 1 / 8  # Of the memory.

Maker = Callable[[], Any]


@dataclass
class Workspace:
    """A private folder, a memory budget, and someone who hears of each pass."""

    folder: Path
    threads: int
    memory: float
    on_pass: Callable[[int], None]
    passes: int = 0
    _numbers: Iterator[int] = field(default_factory=count)
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def parts(self, makers: Iterable[Maker]) -> "LocalParts":
        """Each value is what its maker returns."""
        return LocalParts(self, tuple(makers))

    def stored(self, values: Iterable[Any]) -> "LocalParts":
        """For values that can be made only once, and in order."""
        return LocalParts(self, tuple(map(self.store, values)), is_kept=True)

    def store(self, value: Any) -> Maker:
        """Write a value with its arrays apart, so that reading it back copies nothing."""
        buffers: list[pickle.PickleBuffer] = []
        outline = pickle.dumps(value, protocol=5, buffer_callback=buffers.append)
        pieces = [memoryview(outline), *(each.raw() for each in buffers)]
        if sum(each.nbytes for each in pieces) < MAPPED_BYTES:
            return partial(pickle.loads, pickle.dumps(value))
        with self._lock:
            path = self.folder / str(next(self._numbers))
        try:
            with path.open("wb") as file:
                for piece in pieces:
                    file.write(piece)
                    file.write(bytes(-piece.nbytes % ALIGNMENT))
        except OSError as error:
            raise UserError(
                f"Cannot write the temporary cache in {self.folder.parent}: {error.strerror}. "
                "Make room there, or set TMPDIR (on Windows, TEMP) to a folder that has more."
            ) from error
        return partial(_read, path, [each.nbytes for each in pieces])


@contextmanager
def workspace(
    memory: float, n_jobs: int | None = None, on_pass: Callable[[int], None] = lambda _: None
) -> Iterator[Workspace]:
    """The folder is removed afterwards, whatever happens."""
    folder = TemporaryDirectory(prefix="clearfit-", ignore_cleanup_errors=True)
    with folder as name, cores(n_jobs) as threads:
        yield Workspace(Path(name), threads, memory, on_pass)


def _read(path: Path, sizes: Sequence[int]) -> Any:
    """The arrays are read-only, and leave memory as soon as nothing refers to them."""
    with path.open("rb") as file:
        whole = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
    starts = np.cumsum([0, *(size + -size % ALIGNMENT for size in sizes)]).tolist()
    outline, *buffers = (
        whole[start : start + size]
        for (start, _), size in zip(pairwise(starts), sizes, strict=True)
    )
    return pickle.loads(outline, buffers=buffers)


@dataclass(frozen=True)
class LocalParts(Parts):
    """At most one value for each thread is in memory at a time."""

    space: Workspace
    makers: tuple[Maker, ...]
    is_kept: bool = False

    def __post_init__(self) -> None:
        vars(self).update(threads=self.space.threads, most_bytes=GATHERED_SHARE * self.space.memory)

    def __len__(self) -> int:
        return len(self.makers)

    def map(self, task: Task, *args: Any) -> Self:
        makers = (partial(self._call, task, args, at) for at in range(len(self)))
        return replace(self, makers=tuple(makers), is_kept=False)

    def of(self, values: Iterable[Any]) -> Self:
        return replace(self, makers=tuple(partial(_itself, each) for each in values), is_kept=True)

    def only(self, positions: Sequence[int]) -> Self:
        return replace(self, makers=tuple(self.makers[at] for at in positions))

    def kept(self) -> Self:
        if self.is_kept:
            return self
        return replace(self, makers=tuple(self.map(self.space.store).collect()), is_kept=True)

    def reduce(self, merge: Callable[[Any, Any], Any]) -> Any:
        return map_reduce(lambda make: make(), self.makers, merge, self.threads)

    def fold(self, task: Task, state: Value, *args: Any) -> Value:
        for at in range(len(self)):
            state = self._call(task, (*args, state), at)
        return state

    def __iter__(self) -> Iterator[Any]:
        for start in range(0, len(self), self.threads):
            yield from self.only(range(start, min(start + self.threads, len(self)))).collect()

    def begin_pass(self) -> None:
        self.space.passes += 1
        self.space.on_pass(self.space.passes)

    def _call(self, task: Task, args: tuple[Any, ...], at: int) -> Any:
        own = (each.makers[at]() if isinstance(each, LocalParts) else each for each in args)
        return task(self.makers[at](), *own)


def _itself(value: Any) -> Any:
    return value
