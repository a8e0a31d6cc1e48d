import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure


@pytest.fixture
def new_axes(caplog):
    """Small panels. Each is rendered at the end, when a missing glyph fails the test."""
    made = []

    def make(projection=None, layout="constrained"):
        made.append(figure := Figure(figsize=(4.2, 3.2), layout=layout))
        FigureCanvasAgg(figure)
        return figure.add_subplot(projection=projection)

    yield make
    for figure in made:
        figure.canvas.draw()
    assert "glyph" not in "".join(
        r.getMessage() for r in caplog.get_records("call") + caplog.records
    )


@pytest.fixture
def ax(new_axes):
    return new_axes()


@pytest.fixture
def two_classes():
    y = np.arange(120) % 2
    return np.random.default_rng(0).normal(size=(120, 2)) * [1, 3] + y[:, None] * [2, 2], y


@pytest.fixture
def drawn():
    """The artist of an axes that has a given label."""
    return lambda ax, name: next(a for a in ax.get_children() if a.get_label() == name)


@pytest.fixture
def keys():
    return lambda ax: [text.get_text() for text in ax.get_legend().get_texts()]
