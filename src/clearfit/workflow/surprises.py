"""Cells of a new table that a model's training never met."""

from collections.abc import Iterator

import numpy as np

from clearfit._text import count_of
from clearfit.errors import quoted
from clearfit.tables import MISSING, UNSEEN, Table
from clearfit.workflow.encoding import CategoryEncoder, Encoder, HashedEncoder
from clearfit.workflow.wording import say


def surprises(encoder: Encoder, values: np.ndarray, table: Table) -> Iterator[str]:
    """Warnings about one column's."""

    def warn(key: str, where: np.ndarray, **details: str) -> Iterator[str]:
        if where.any():
            rows, place = count_of(where.sum(), "row"), table.place(int(where.argmax()))
            details |= {"cell": table.cite(encoder.name, where), "place": place}
            yield say(f"surprise.{key}", name=quoted(encoder.name), rows=rows, **details)

    if isinstance(encoder, HashedEncoder):  # It keeps no record of what training met.
        if values.max(initial=MISSING) == MISSING:
            yield from warn("emptied", values == MISSING)
    elif isinstance(encoder, CategoryEncoder):
        level = encoder.level_of(encoder.term_of_code[0])
        like = quoted(level) if level == encoder.reference else say("surprise.rare")
        yield from warn("level", values == UNSEEN, like=like)
        if not encoder.knows_missing:
            yield from warn("no_level", values == MISSING, like=like)
    elif not encoder.flags_missing:
        yield from warn("missing", np.isnan(values))
