"""What surrounds a fit. This is the one adapter to `sklearn.callback`, which is experimental."""

import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Any, TypeVar, cast

import numpy as np
from sklearn.callback import CallbackSupportMixin, with_callbacks

from clearfit._estimator.inputs import refuse_not_finite
from clearfit._runtime.pool import cores

__all__ = ["CallbackSupportMixin", "Report", "fit_method", "reporting", "running", "warn"]

Fit = TypeVar("Fit", bound=Callable[..., Any])

# Takes an iteration's loss and a way to get the fitted attributes so far. Returns True to stop.
Report = Callable[[float, Callable[[], dict[str, Any] | None]], bool]


def fit_method(fit: Fit) -> Fit:
    """Tear callbacks down afterwards, and leave the estimator as it was if the fit fails."""
    fit_with_callbacks = with_callbacks(fit)

    @wraps(fit)
    def all_or_nothing(estimator: Any, *args: Any, **kwargs: Any) -> Any:
        before = vars(estimator).copy()
        try:
            return fit_with_callbacks(estimator, *args, **kwargs)
        except BaseException:
            estimator.__dict__ = before
            raise

    return cast(Fit, all_or_nothing)


def warn(warning: Warning) -> None:
    """Give a warning that points at the user's line, however deep the fit has gone."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith(
        ("clearfit.", "sklearn.callback.")
    ):
        frame, level = frame.f_back, level + 1
    warnings.warn(warning, stacklevel=level)


@contextmanager
def running(estimator: Any, X: Any, *, allow_nan: bool = False) -> Iterator[int]:
    """Yield the number of threads. Overflow shows in results, and raises FloatingPointError."""
    try:
        with cores(estimator.n_jobs) as threads, np.errstate(all="ignore"):
            yield threads
        return
    except FloatingPointError:
        pass
    refuse_not_finite(estimator, X, allow_nan=allow_nan)


@contextmanager
def reporting(estimator: Any, X: Any, y: Any, sample_weight: Any) -> Iterator[Report | None]:
    """Wrap a fit. Yields what to call after each iteration, or None if nobody is listening."""
    if not (estimator.verbose or hasattr(estimator, "_skl_callbacks")):
        yield None
        return
    metadata = None if sample_weight is None else {"sample_weight": sample_weight}
    about = {"estimator": estimator, "X": X, "y": y, "metadata": metadata}
    fit = estimator._init_callback_context(max_subtasks=None)

    def report(loss: float, attributes: Callable[[], dict[str, Any] | None]) -> bool:
        iteration = fit.subcontext(task_name="iteration").call_on_fit_task_begin(**about)
        if (
            estimator.verbose
            and (iteration.task_id + 1) % getattr(estimator, "verbose_interval", 1) == 0
        ):
            print(f"iteration {iteration.task_id + 1}: loss {loss:.12g}", file=sys.stderr)
        return iteration.call_on_fit_task_end(**about, reconstruction_attributes=attributes)

    fit.call_on_fit_task_begin(**about)
    yield report
    fit.call_on_fit_task_end(**about, reconstruction_attributes={})
