"""Where results may go: never over an input, and by default in a folder of their own."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from clearfit.errors import UserError


def check_output(path: Path, inputs: Iterable[Path]) -> None:
    """Refuse, before any work is done, an output file that cannot or must not be written."""
    if path.is_dir():
        raise UserError(f"Cannot write {path}: it is a folder. Choose another --out.")
    if path.exists() and any(path.samefile(each) for each in inputs):
        raise UserError(f"{path} is also an input and would be lost. Choose another --out.")
    parent = next((parent for parent in path.parents if parent.exists()), None)
    if parent is not None and not parent.is_dir():
        raise UserError(f"Cannot write {path}: {parent} is not a folder. Choose another --out.")


@contextmanager
def writing_to(path: Path) -> Iterator[None]:
    """Report a failure to write as the user's to mend."""
    try:
        yield
    except OSError as error:
        raise UserError(
            f"Cannot write {path}: {error.strerror or error}. "
            "Close it if another program has it open, or choose another --out."
        ) from error


def new_folder(name: str) -> Path:
    """Make a folder: NAME, or else NAME-2, and so on."""
    names = (name if number == 1 else f"{name}-{number}" for number in count(1))
    while True:
        folder = Path(next(names))
        with writing_to(folder):
            try:
                folder.mkdir()  # Making it claims it, even against a run at the same moment.
            except FileExistsError:
                continue
        return folder
