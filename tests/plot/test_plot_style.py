"""Fonts, users' text, layout, and what is left untouched."""

import subprocess
import sys

import matplotlib as mpl
import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.font_manager import fontManager
from matplotlib.text import Text

from clearfit import plot
from clearfit._text import figure_language
from clearfit.plot import fonts

needs_chinese = pytest.mark.skipif(fonts.chinese_font() is None, reason="no Chinese font")


@pytest.fixture
def forgotten_fonts(monkeypatch):
    """Matplotlib's list of fonts as it was before a Chinese one was installed."""
    others = [
        font for font in fontManager.ttflist if font.name.startswith(("DejaVu", "STIX", "cm"))
    ]
    monkeypatch.setattr(fontManager, "ttflist", others)
    fonts.chinese_font.cache_clear()
    yield
    fonts.chinese_font.cache_clear()


@given(st.text("$\\_^{}x 中", max_size=12))
def test_literal_text_is_shown_as_it_is(words):
    shown, is_math = Text()._preprocess_math(plot.literal(words))
    assert (shown.lstrip("\u200b"), is_math) == (words, False)


@pytest.mark.parametrize("layout", ["constrained", None])
def test_odd_names_neither_break_the_layout_nor_cover_data(new_axes, two_classes, keys, layout):
    X, y = two_classes
    frame = pl.DataFrame({"$x^2$": X[:, 0], "long " * 99: X[:, 1]})
    ax = plot.points(frame, np.array(["_hidden", "$\\bad{$" * 50])[y], ax=new_axes(layout=layout))
    ax.figure.canvas.draw()
    assert ax.get_xlabel() == r"\$x^2\$"
    assert keys(ax)[1].endswith("_hidden")
    key = ax.get_legend().get_window_extent()
    assert 0 <= key.y0 < key.y1 <= ax.xaxis.label.get_window_extent().y0
    assert ax.bbox.width > 300 and ax.bbox.height > 200


def test_a_callers_formula_stays_unless_it_is_broken(ax, keys):
    plot.loss_curves({r"$\eta$": [2, 1], r"$\nonsense$": [2, 1]}, ax=ax)
    assert keys(ax) == [r"$\eta$", r"\$\nonsense\$"]


@needs_chinese
@pytest.mark.parametrize("lang", ["en", "zh"])
def test_chinese_beside_formulas_has_every_glyph(ax, lang):
    with plot.style(lang):
        scores = {"训练 x₁ λ": [1e-3, 1e-5], r"测试 $\lambda_{最优}$ x₁ ⁻": [1, 2]}
        plot.validation_curve([1e-4, 1], scores, name="惩罚 $\\lambda$", log_x=True, ax=ax)
    assert ax.get_ylabel() == {"en": "Score", "zh": "得分"}[lang]
    assert ax.xaxis.label.get_fontfamily()[0] == fonts.chinese_font()


@needs_chinese
def test_chinese_names_need_no_style(ax):
    before = dict(mpl.rcParams.copy().items())
    plot.confusion_matrix(["猫", "狗"], ["猫", "猫"], ax=ax)
    assert fonts.chinese_font() in ax.get_xticklabels()[0].get_fontfamily()
    assert dict(mpl.rcParams.copy().items()) == before


@needs_chinese
def test_a_font_installed_after_the_cache_is_found(forgotten_fonts):
    assert fonts.chinese_font() in fonts.CHINESE


def test_without_a_chinese_font_labels_stay_english(forgotten_fonts, monkeypatch):
    monkeypatch.setattr(fonts.font_manager, "findSystemFonts", list)
    with pytest.warns(UserWarning, match="fonts-noto-cjk"), plot.style("zh"):
        assert figure_language.get() == "en"


def test_style_keeps_what_a_notebook_sets_meanwhile():
    with mpl.rc_context({"font.size": 17}):
        with plot.style():
            mpl.interactive(True)
        assert mpl.is_interactive() and mpl.rcParams["font.size"] == 17


def test_pyplot_is_imported_only_to_make_a_figure():
    script = """
import sys
from matplotlib.figure import Figure
from clearfit import plot
plot.loss_curves([2, 1], ax=Figure().add_subplot())
assert "matplotlib.pyplot" not in sys.modules
import matplotlib
matplotlib.use("agg")
ax = plot.loss_curves([2, 1])
assert sys.modules["matplotlib.pyplot"].gca() is ax
"""
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
