"""Whether a command streams, and what cannot."""

import re
from dataclasses import dataclass

import psutil

from clearfit.errors import UserError, quoted
from clearfit.tables import ReadOptions
from clearfit.tables.pieces import cuttable_type, memory_needed
from clearfit.workflow.families import FAMILIES, family_named
from clearfit.workflow.families.penalties import make_penalty
from clearfit.workflow.options import FitOptions, choices
from clearfit.workflow.sources import bare_name, files_of

_SHARE_OF_AVAILABLE = 0.5
_LEAST_BUDGET = 10_000
_SIZE = re.compile(r"(\d+\.?\d*|\.\d+)\s*([kmgt])(i?)b?", re.IGNORECASE)


@dataclass(frozen=True)
class ScaleOptions:
    memory: str | None = None  # Such as "1GB".
    scheduler: str | None = None  # The address of a Dask scheduler.

    def __post_init__(self) -> None:
        _ = self.given_bytes

    @property
    def given_bytes(self) -> int | None:
        if self.memory is None:
            return None
        found, size = _SIZE.fullmatch(self.memory.strip()), 0.0
        if found:
            unit = (1024 if found[3] else 1000) ** (1 + "kmgt".index(found[2].lower()))
            size = float(found[1]) * unit
        if not _LEAST_BUDGET <= size < 1e18:
            raise UserError(
                f"--memory {quoted(self.memory)} is not a size of 10KB or more. "
                "Write it like 500MB or 4GB."
            )
        return int(size)

    @property
    def budget(self) -> int:
        return self.given_bytes or int(_SHARE_OF_AVAILABLE * psutil.virtual_memory().available)


def should_stream(sources: list[str | None], reading: ReadOptions, scale: ScaleOptions) -> bool:
    """For a command's inputs, of which None is a frame."""
    names = [each for each in sources if each is not None and bare_name(each) == each]
    if len(names) < len(sources):
        if scale.scheduler is not None:
            raise UserError("--scheduler needs files that the workers can read. Give their path.")
        return False
    paths = [path for name in names for path in files_of(name)]
    is_asked = scale.scheduler is not None or ("-" in names and scale.memory is not None)
    if not is_asked and sum(memory_needed(path, reading) for path in paths) <= scale.budget:
        return False
    other = next((path for path in paths if cuttable_type(path, reading) is None), None)
    if other is not None and (is_asked or scale.memory is not None):
        remedy = "leave --scheduler out" if scale.scheduler else "give a larger --memory"
        raise UserError(
            f"{other} cannot be streamed. Save it as Parquet, CSV or svmlight, or {remedy}."
        )
    return other is None


def check_streamable(options: FitOptions, scale: ScaleOptions) -> None:
    """Refuse, before any row is read, what needs all rows in memory."""
    if (obstacle := _obstacle(options)) is None:
        return
    what, instead = obstacle
    if scale.scheduler is not None:
        raise UserError(f"{what} cannot run on a cluster. {instead}, or leave --scheduler out.")
    raise UserError(
        f"The data need more than {_size(scale.budget)} of memory, and {what} cannot "
        f"stream. {instead}, or give a larger --memory to hold all rows at once."
    )


def _size(count: float) -> str:
    power = min((len(str(int(count))) - 1) // 3, 4)
    return f"{count / 1000**power:.3g} {' KMGT'[power]}B"


def _obstacle(options: FitOptions) -> tuple[str, str] | None:
    if options.model is not None and not (family := family_named(options.model)).streams:
        streaming = choices([each.name for each in FAMILIES if each.streams])
        return f"--model {family.name}", f"Use --model {streaming}"
    if (penalty := make_penalty(options, regression=False).name) not in ("l2", "none"):
        return f"--penalty {penalty}", "Use --penalty l2 or none"
    if options.degree != 1:
        return "--degree", "Add the powers to the files as columns"
    if options.time is not None and options.group is not None:
        return "--time with --group", "Give one of them or a --test file"
    return None
