"""Growing a tree from sorted columns.

A node owns a range of positions, and its rows' targets lie there. Splitting it moves the rows to
the two ends of that range and divides each run of entries, keeping its order, so nothing is sorted
again. A level costs O(entries), and nodes share no memory, so they can be split side by side.
No two splits fall at the same position, which therefore serves as a split's number.
"""

from typing import Any, NamedTuple

import numpy as np

from clearfit._runtime.hashing import GOLDEN_RATIO, scramble
from clearfit._runtime.jit import Whole, by_kind, kernel, step
from clearfit._runtime.pool import map_reduce
from clearfit.tree import drawn, splits
from clearfit.tree.columns import ABOVE, BELOW, COLUMN, END, MISSING, POSITION, Columns, varies
from clearfit.tree.criteria import NO_GAIN, TIE, Mean, Node, Tally, is_pure, open_node
from clearfit.tree.drawn import Drawn
from clearfit.tree.gathering import Rows
from clearfit.tree.splits import Candidates

# A waiting node. LINK is the place in `records.ravel()` that is to hold its split's number.
START, STOP, DEPTH, N_COLUMNS, KEY, LINK = range(6)
# The record of a split. A child that is a leaf has the number 0, and record 0 leads to the root.
LEFT, RIGHT, FEATURE, NEAR_ROW, FAR_ROW, MISSING_SIDE = range(6)
RECORD = 6
MISSING_RIGHT, MISSING_LEFT, NONE_MISSING = range(3)

# Entries that a job handles before it shares out its waiting nodes and lets Ctrl-C through.
JOB_WORK = 1 << 21
COLUMN_WORK = 16
SCRATCH = {  # The fields of which each job needs its own.
    Tally: ("totals", "side", "terms", "groups", "keys", "order"),
    Drawn: ("entries", "runs", "places", "listed", "ranks", "band", "stack"),
}


class Limits(NamedTuple):
    max_depth: int
    least_to_split: int
    least_rows: int
    least_weight: float
    least_gain: float
    max_features: int


class Grove(NamedTuple):
    """What all jobs share. Each touches only the positions and entries of its own nodes."""

    entries: np.ndarray
    records: np.ndarray
    rows: np.ndarray  # The row of X at each position.
    goes_right: np.ndarray
    moved_to: np.ndarray
    spare_entries: np.ndarray
    spare_values: np.ndarray


class Job(NamedTuple):
    """A stack of waiting nodes, the largest at the bottom, with a table of columns for each."""

    nodes: np.ndarray
    tables: np.ndarray
    height: int

    @classmethod
    def of(cls, node: np.ndarray, table: np.ndarray) -> "Job":
        room = int(node[STOP] - node[START]).bit_length() + 1  # The smaller child goes on top.
        job = cls(np.empty((room, LINK + 1), np.int64), np.empty((room, *table.shape), np.int64), 1)
        job.nodes[0], job.tables[0] = node, table
        return job


def grow(
    criterion: Mean | Tally, columns: Columns | Drawn, limits: Limits, seed: int, threads: int
) -> Grove:
    """Split until the limits stop it. The criterion's rows end up in the order of the leaves."""
    n = criterion.targets.shape[1]
    grove = Grove(
        columns.entries,
        np.empty((n, RECORD), np.int32),
        np.arange(n, dtype=np.uint32),
        np.empty(n, np.bool_),
        np.empty(n, np.uint32),
        np.empty(n, np.uint64),
        np.empty(n),
    )
    grove.records[0] = 0

    def work(job: Job) -> list[Job]:
        own, source = _with_own_scratch(criterion), _with_own_scratch(columns)
        scores = np.empty((2, max(job.tables.shape[1], limits.max_features)))
        height = _grow(own, source, grove, limits, *job, scores, JOB_WORK)
        if height < 2:
            return [job._replace(height=1)] * height
        largest = Job.of(job.nodes[0], job.tables[0, : job.nodes[0, N_COLUMNS]])
        return [largest, Job(job.nodes[1:], job.tables[1:], height - 1)]

    jobs = [Job.of(np.array([0, n, 0, len(columns.table), seed, LEFT]), columns.table)]
    while jobs:
        jobs = map_reduce(work, jobs, list.__iadd__, threads)
    return grove


def _with_own_scratch(shared: Any) -> Any:
    own = {}
    for name in SCRATCH.get(type(shared), ()):
        like = getattr(shared, name)  # Padded, or two threads would fight over a cache line.
        own[name] = np.empty(like.size + 16, like.dtype)[8:-8].reshape(like.shape)
    return shared._replace(**own)


@kernel
def _grow(
    criterion: Mean | Tally,
    source: Columns | Drawn,
    grove: Grove,
    limits: Limits,
    nodes: np.ndarray,
    tables: np.ndarray,
    height: int,
    scores: np.ndarray,
    budget: int,
) -> int:
    """Split the node on top of the stack, again and again. Return the height that is left."""
    work = 0
    while height and work < budget:
        height -= 1
        start, stop = nodes[height, START], nodes[height, STOP]
        key = scramble(np.uint64(nodes[height, KEY]))
        if not _may_split(criterion, limits, start, stop, nodes[height, DEPTH]):
            continue
        inherited = tables[height, : nodes[height, N_COLUMNS]]
        table, cost = _table_of(source, grove, inherited, start, stop, key)
        work += cost
        weight, scale = open_node(criterion, start, stop)
        node = Node(stop - start, weight, TIE * scale, limits.least_rows, limits.least_weight)
        least = splits.least_priority(table, key, limits.max_features)
        columns = Candidates(source.entries, table, key, least, grove.goes_right, scores)
        split = splits.best_split(criterion, columns, node)
        if split.cut.gain == NO_GAIN or split.cut.gain + node.tie < limits.least_gain:
            continue
        splits.mark_sides(columns, split, start, stop)
        middle = _place_rows(grove, start, stop)
        _record(grove, columns, split, node.n_rows, middle, nodes[height, LINK])
        _move(grove.rows, grove, start, stop)
        if len(criterion.weight):
            _move(criterion.weight, grove, start, stop)
        for output in range(len(criterion.targets)):
            _move(criterion.targets[output], grove, start, stop)
        kept = min(len(table), len(inherited))  # Drawn columns are not handed down.
        height = _push_children(criterion, grove, limits, nodes, tables, height, middle, kept)
    return height


@step
def _may_split(criterion: Mean | Tally, limits: Limits, start: int, stop: int, depth: int) -> bool:
    is_free = depth < limits.max_depth and stop - start >= limits.least_to_split
    return is_free and not is_pure(criterion.targets, start, stop)


@step
def _keep_varying(
    _: Columns, grove: Grove, table: np.ndarray, start: int, stop: int, key: Whole
) -> tuple[np.ndarray, int]:
    """Drop the columns that are constant here, and so in every node below."""
    count = work = 0
    for slot in range(len(table)):
        if varies(grove.entries, table[slot], stop - start):
            work += table[slot, END] - table[slot, BELOW] + COLUMN_WORK
            for field in range(END + 1 if count < slot else 0):
                table[count, field] = table[slot, field]
            count += 1
    return table[:count], work


@step
def _draw_varying(
    source: Drawn, grove: Grove, table: np.ndarray, start: int, stop: int, key: Whole
) -> tuple[np.ndarray, int]:
    rows = Rows(start, grove.rows[start:stop], grove.spare_values[start:stop], source.places)
    count, work = drawn.draw(source, rows, key)
    return source.runs[:count], work


# A node's table of the columns that vary in it, and the work that they make.
_table_of = by_kind(Columns=_keep_varying, Drawn=_draw_varying)


@step
def _place_rows(grove: Grove, start: int, stop: int) -> int:
    """Give each row its new position. Return where the right child begins."""
    left, right = start, stop - 1
    for at in range(np.uint64(start), np.uint64(stop)):
        goes_right = grove.goes_right[at]
        grove.moved_to[at] = right if goes_right else left
        left, right = left + 1 - goes_right, right - goes_right
    return left


@step
def _move(values: np.ndarray, grove: Grove, start: int, stop: int) -> None:
    for at in range(np.uint64(start), np.uint64(stop)):
        grove.spare_values[grove.moved_to[at]] = values[at]
    for at in range(np.uint64(start), np.uint64(stop)):
        values[at] = grove.spare_values[at]


@step
def _record(
    grove: Grove, columns: Candidates, split: splits.Split, n_rows: int, middle: int, link: int
) -> None:
    record, runs = grove.records[middle], columns.table[split.slot]
    grove.records[link // RECORD, link % RECORD] = middle
    record[LEFT], record[RIGHT], record[FEATURE] = 0, 0, runs[COLUMN]
    record[NEAR_ROW], record[FAR_ROW] = splits.beside_threshold(columns, split, n_rows, grove.rows)
    side = MISSING_LEFT if split.way > splits.CUT_MISSING else MISSING_RIGHT
    record[MISSING_SIDE] = side if runs[END] > runs[MISSING] else NONE_MISSING


@step
def _push_children(
    criterion: Mean | Tally,
    grove: Grove,
    limits: Limits,
    nodes: np.ndarray,
    tables: np.ndarray,
    at: int,
    middle: int,
    n_columns: int,
) -> int:
    """Put the larger child in its parent's place `at`, and the other on top. Return the height."""
    start, stop = nodes[at, START], nodes[at, STOP]
    depth, key = nodes[at, DEPTH] + 1, nodes[at, KEY]
    is_right_larger = stop - middle > middle - start
    left, right = at + is_right_larger, at + 1 - is_right_larger
    goes_on = False
    for side in range(2):
        child = nodes[right if side else left]
        child[START], child[STOP] = (middle, stop) if side else (start, middle)
        child[DEPTH], child[N_COLUMNS], child[LINK] = depth, n_columns, middle * RECORD + side
        child[KEY] = scramble(np.uint64(key)) + GOLDEN_RATIO * np.uint64(side + 1)
        goes_on = goes_on or _may_split(criterion, limits, child[START], child[STOP], depth)
    if not goes_on:
        return at
    first, last = np.uint64(nodes[at, START]), np.uint64(nodes[at, STOP])
    for slot in range(n_columns):
        _divide(grove, tables[at, slot], tables[at + 1, slot], first, last, np.uint64(start))
    return at + 2


@step
def _divide(
    grove: Grove,
    runs: np.ndarray,
    other_runs: np.ndarray,
    first: np.uint64,
    last: np.uint64,
    spare: np.uint64,
) -> None:
    """Keep the entries of positions `first` to `last` in `runs`, and put the others after them.

    Each entry is written to both places and one count goes up, which needs no branch.
    """
    entries, kept, moved = grove.entries, np.uint64(runs[BELOW]), spare
    start = kept
    for run in range(ABOVE, END + 1):
        stop = np.uint64(runs[run])
        for i in range(start, stop):
            position = np.uint64(grove.moved_to[entries[i] & POSITION])
            entries[kept] = grove.spare_entries[moved] = entries[i] & ~POSITION | position
            stays = np.uint64(position - first < last - first)
            kept, moved = kept + stays, moved + np.uint64(1) - stays
        runs[run], other_runs[run], start = kept, moved - spare, stop
    for i in range(moved - spare):
        entries[kept + i] = grove.spare_entries[spare + i]
    other_runs[COLUMN], other_runs[BELOW] = runs[COLUMN], kept
    for run in range(ABOVE, END + 1):
        other_runs[run] += np.int64(kept)
