"""Where results go. Nothing is replaced until its successor is complete, and never an input."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any

from clearfit.errors import UserError
from clearfit.persistence import replacing, save
from clearfit.workflow.model import TableModel

MODEL_FILE, SUMMARY_FILE = "model.clearfit", "summary.json"


def check_output(path: Path, inputs: Iterable[Path]) -> None:
    """Refuse, before any work is done, an output file that cannot or must not be written."""
    if path.is_dir():
        raise UserError(f"Cannot write {path}: it is a folder. Choose another --out.")
    if path.exists() and any(path.samefile(each) for each in inputs):
        raise UserError(f"{path} is also an input and would be lost. Choose another --out.")
    parent = next((parent for parent in path.parents if parent.exists()), None)
    if parent is not None and not parent.is_dir():
        raise UserError(f"Cannot write {path}: {parent} is not a folder. Choose another --out.")


def check_folder(folder: Path, inputs: list[Path]) -> None:
    """The same for the files of a fit."""
    for name in (MODEL_FILE, SUMMARY_FILE):
        check_output(folder / name, inputs)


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


def new_folder(source: str) -> Path:
    """Make a folder named after the data: churn-fit, then churn-fit-2, and so on."""
    stem = "stdin" if source == "-" else Path(source.removeprefix("sample:")).stem
    stem = re.sub(r"[^\w.]+", "-", stem).strip("-._")[:60] or "data"
    names = (f"{stem}-fit" if number == 1 else f"{stem}-fit-{number}" for number in count(1))
    while True:
        folder = Path(next(names))
        with writing_to(folder):
            try:
                folder.mkdir()  # Making it claims it, even against a run at the same moment.
            except FileExistsError:
                continue
        return folder


def write_fit(folder: Path, model: TableModel, summary: dict[str, Any]) -> None:
    """Write the model and its summary."""
    text = json.dumps(summary, indent=2, ensure_ascii=False, allow_nan=False) + "\n"
    with writing_to(folder):
        folder.mkdir(parents=True, exist_ok=True)
        # Nested, so that neither file is replaced unless both have been written.
        with replacing(folder / SUMMARY_FILE) as file:
            file.write(text.encode())
            file.flush()
            save(model, folder / MODEL_FILE)
