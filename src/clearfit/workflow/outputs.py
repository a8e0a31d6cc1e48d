"""Where results go. Nothing is replaced until its successor is complete, and never an input."""

import json
import re
from pathlib import Path
from typing import Any

from clearfit.persistence import replacing, save
from clearfit.persistence.places import check_output, new_folder, writing_to
from clearfit.workflow.model import TableModel

MODEL_FILE, SUMMARY_FILE = "model.clearfit", "summary.json"


def check_folder(folder: Path, inputs: list[Path]) -> None:
    """Refuse, before any work is done, a folder in which a fit cannot or must not be saved."""
    for name in (MODEL_FILE, SUMMARY_FILE):
        check_output(folder / name, inputs)


def folder_for(source: str) -> Path:
    """Make a folder named after the data: churn-fit, then churn-fit-2, and so on."""
    stem = "stdin" if source == "-" else Path(source.removeprefix("sample:")).stem
    stem = re.sub(r"[^\w.]+", "-", stem).strip("-._")[:60] or "data"
    return new_folder(f"{stem}-fit")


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
