"""The course labs. Each is a seeded experiment that writes its own report. See docs/labs.md."""

from typing import TYPE_CHECKING, Any

from clearfit.labs.registry import NAMES

if TYPE_CHECKING:
    from clearfit.labs.running import LabReport

__all__ = ["NAMES", "run"]


def run(name: str, *, lang: str = "en", seed: int = 0, **settings: Any) -> "LabReport":
    """Run a lab. The result displays in a notebook, and has `results` and `write`."""
    from clearfit.labs.running import run_lab  # `clearfit --help` must not wait for it.

    return run_lab(name, lang, seed, settings)
