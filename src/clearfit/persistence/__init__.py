"""Save and load models in a versioned file of JSON and arrays. See docs/model-file.md."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from clearfit.errors import ModelFileError
from clearfit.persistence.archive import read_archive, write_archive
from clearfit.persistence.atomic import replacing
from clearfit.persistence.codec import decode, encode

__all__ = ["ModelFileError", "load", "replacing", "save"]


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a fitted clearfit model to `path`. A failure leaves an earlier file intact.

    Raises ModelFileError, a ValueError, if the model is unfitted or is not clearfit's.
    """
    arrays: list[np.ndarray] = []
    try:
        if not hasattr(model, "predict"):
            raise ModelFileError(f"a {type(model).__name__} is not a clearfit model")
        encoded = encode(model, arrays)
        with replacing(Path(path)) as file:
            write_archive(file, encoded, arrays)
    except ModelFileError as error:
        raise ModelFileError(f"Cannot save {path}: {error}.") from None


def load(path: str | os.PathLike[str]) -> Any:
    """Read a model written by `save` or by `clearfit fit`. No code in the file is run.

    Raises ModelFileError, a ValueError, if the file is damaged, foreign or too new.
    """
    with Path(path).open("rb") as file:
        try:
            model = decode(*read_archive(file))
            if not hasattr(model, "predict"):
                raise ModelFileError("it holds no model")
        except ModelFileError as error:
            raise ModelFileError(f"Cannot load {path}: {error}.") from None
        except (ImportError, MemoryError):
            raise  # Faults of this machine, not of the file.
        except Exception as error:
            # zipfile, zlib, json and NumPy each have several ways to report bad bytes.
            raise ModelFileError(
                f"Cannot load {path}: the model file is truncated or damaged. "
                "Copy it again, or fit the model again."
            ) from error
    return model
