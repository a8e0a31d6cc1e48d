"""Laying a tree of boxes out so that none overlap.

The axes' size is known only when they are drawn, so that is when the boxes are placed. Every depth
gets a band of its own, and every subtree a stretch of the band as broad as its boxes need. The type
is then as large as lets the whole fit.
"""

from typing import Any, NamedTuple

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from clearfit.plot.look import GREY, INK

LARGEST, READABLE = 10.0, 7.5  # Points.
# In units of the type's size.
PAD = 0.35
BESIDE = 0.6
BETWEEN_DEPTHS = 3.0
SLACK = 1.06  # Hinting keeps the width of text from being exactly proportional to its size.


class Box(NamedTuple):
    words: str
    shade: Any
    depth: int
    parent: int  # Its place in the list of boxes; -1 for the root.


class Layout(NamedTuple):
    points: float
    centres: np.ndarray  # (boxes, 2), as shares of the axes.
    deep: int  # The coordinate along which the tree grows.


class Diagram(Artist):
    """Adds the boxes and branches to the axes, and moves them into place before each drawing."""

    zorder = 0

    def __init__(self, ax: Axes, boxes: list[Box], answers: tuple[str, str]) -> None:
        super().__init__()
        self.set_in_layout(False)
        self.ax, self.boxes = ax, boxes
        frame = {"boxstyle": f"round,pad={PAD}", "edgecolor": GREY, "linewidth": 0.7}
        self.texts = [self._text(box.words, frame | {"facecolor": box.shade}) for box in boxes]
        blank = {"boxstyle": "square,pad=0.1", "facecolor": "white", "linewidth": 0}
        self.answers = [
            self._text(answers[box.parent != k], blank) for k, box in enumerate(boxes[1:])
        ]
        (self.branches,) = ax.plot([], [], color=GREY, linewidth=0.8)

    def _text(self, words: str, frame: dict[str, Any]) -> Any:
        return self.ax.text(
            0.5, 0.5, words, ha="center", va="center", color=INK, bbox=frame, in_layout=False
        )

    def draw(self, renderer: Any) -> None:
        for text in self.texts:
            text.set_fontsize(LARGEST)
        point = renderer.points_to_pixels(1.0)
        sizes = np.array([text.get_window_extent(renderer).size for text in self.texts])
        sizes, space = SLACK * sizes / (LARGEST * point) + 2 * PAD, self.ax.bbox.size / point
        down, across = (arranged(self.boxes, sizes, space, deep) for deep in (1, 0))
        layout = down if down.points >= min(READABLE, across.points) else across
        for text, centre in zip(self.texts, layout.centres, strict=True):
            text.set(position=centre, fontsize=layout.points)
        self._join(layout, sizes * layout.points / space)

    def _join(self, layout: Layout, sizes: np.ndarray) -> None:
        """Each branch leaves its parent, turns in the gap between bands, and enters the child."""
        _, centres, deep = layout
        depths, onwards = np.array([box.depth for box in self.boxes]), -1 if deep else 1
        corners = [np.full(2, np.nan)]
        for k, (box, answer) in enumerate(zip(self.boxes[1:], self.answers, strict=True), 1):
            start, end = centres[box.parent], centres[k]
            leaves = start[deep] + onwards * sizes[depths == box.depth - 1, deep].max() / 2
            enters = end[deep] - onwards * sizes[depths == box.depth, deep].max() / 2
            turn, turned, middle = start.copy(), end.copy(), end.copy()
            turn[deep] = turned[deep] = leaves + 0.15 * (enters - leaves)
            middle[deep] = leaves + 0.58 * (enters - leaves)
            corners += [start, turn, turned, end, corners[0]]
            answer.set(position=middle, fontsize=0.85 * layout.points)
        self.branches.set_data(*np.transpose(corners))


def arranged(boxes: list[Box], sizes: np.ndarray, space: np.ndarray, deep: int) -> Layout:
    """`sizes` is (boxes, 2) in units of the type's size, and `space` is in points."""
    depths = np.array([box.depth for box in boxes])
    bands = np.array([sizes[depths == depth, deep].max() for depth in range(depths.max() + 1)])
    ends = np.cumsum(bands + BETWEEN_DEPTHS) - BETWEEN_DEPTHS
    places, breadth = _side_by_side(boxes, sizes[:, 1 - deep] + BESIDE)
    length = ends[-1] + BESIDE
    points = min(LARGEST, space[deep] / length, space[1 - deep] / breadth)
    along, beside = ((ends - bands / 2)[depths] + BESIDE / 2) / length, places / breadth
    centres = np.column_stack([beside, 1 - along] if deep else [along, 1 - beside])
    return Layout(points, centres, deep)


def _side_by_side(boxes: list[Box], breadths: np.ndarray) -> tuple[np.ndarray, float]:
    """Each box's centre across the tree, and the breadth of the whole."""
    children = [[k for k, box in enumerate(boxes) if box.parent == j] for j in range(len(boxes))]
    needs, places = breadths.copy(), np.zeros(len(boxes))
    for j in reversed(range(len(boxes))):
        needs[j] = max(needs[j], needs[children[j]].sum())

    def place(j: int, start: float) -> None:
        edge = start + (needs[j] - needs[children[j]].sum()) / 2
        for k in children[j]:
            place(k, edge)
            edge += needs[k]
        middle = places[children[j]].mean() if children[j] else edge
        places[j] = np.clip(middle, start + breadths[j] / 2, start + needs[j] - breadths[j] / 2)

    place(0, 0.0)
    return places, needs[0]
