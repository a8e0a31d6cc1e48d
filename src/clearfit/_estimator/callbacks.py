"""The one adapter to `sklearn.callback`, which is still experimental, and to `verbose`."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from sklearn.callback import CallbackSupportMixin, with_callbacks

__all__ = ["CallbackSupportMixin", "reporting", "with_callbacks"]

# Takes an iteration's loss and a way to get the fitted attributes so far. Returns True to stop.
Report = Callable[[float, Callable[[], dict[str, Any]]], bool]


@contextmanager
def reporting(estimator: Any, X: Any, y: Any, sample_weight: Any) -> Iterator[Report | None]:
    """Wrap a fit. Yields what to call after each iteration, or None if nobody is listening."""
    if not (estimator.verbose or hasattr(estimator, "_skl_callbacks")):
        yield None
        return
    metadata = None if sample_weight is None else {"sample_weight": sample_weight}
    about = {"estimator": estimator, "X": X, "y": y, "metadata": metadata}
    fit = estimator._init_callback_context(max_subtasks=estimator.max_iter)

    def report(loss: float, attributes: Callable[[], dict[str, Any]]) -> bool:
        iteration = fit.subcontext(task_name="iteration").call_on_fit_task_begin(**about)
        if estimator.verbose:
            print(f"iteration {iteration.task_id + 1}: loss {loss:.12g}", file=sys.stderr)
        return iteration.call_on_fit_task_end(**about, reconstruction_attributes=attributes)

    fit.call_on_fit_task_begin(**about)
    yield report
    fit.call_on_fit_task_end(**about, reconstruction_attributes={})
