"""Cells that are written in more than one way give the same numbers."""

import numpy as np
import pytest

from clearfit.errors import UserError
from clearfit.tables import ReadOptions, from_frame, infer_columns, read_columns, read_table

POINTS = list(range(5, 95, 3))
SIGNED, FRACTIONS = [f"{x}%" for x in POINTS], [x / 100 for x in POINTS]


def infer(cells, name="x"):
    table = from_frame({name: cells, "a": [0] * len(cells), "b": [0] * len(cells)})
    return infer_columns(table, ReadOptions(), {})


def later(first, cells):
    return read_columns(from_frame({"x": cells}), infer(first).columns[:1], ReadOptions())


@pytest.mark.parametrize(
    ("first", "cells", "values"),
    [
        (FRACTIONS, SIGNED, FRACTIONS),
        (FRACTIONS, ["2%"], [0.02]),
        (POINTS, SIGNED, POINTS),
        (SIGNED, FRACTIONS, POINTS),
        (SIGNED, POINTS, POINTS),
    ],
)
def test_percentages_take_the_scale_of_the_model(first, cells, values):
    readings = later(first, cells)
    assert readings.values["x"].tolist() == values
    assert "scale" in readings.warnings[0]


@pytest.mark.parametrize(
    ("first", "cells"), [(SIGNED, [0.45]), (FRACTIONS, ["0.4%"]), ([1.1, 1.3], ["120%"])]
)
def test_a_doubtful_percentage_is_refused(first, cells):
    with pytest.raises(UserError, match="may mean"):
        later(first, cells)


def test_percentages_take_the_scale_of_their_column():
    assert infer([*FRACTIONS, "45%"]).values["x"].tolist() == [*FRACTIONS, 0.45]
    assert infer([*POINTS, "45%"]).values["x"].tolist() == [*POINTS, 45]
    assert infer([*SIGNED, *FRACTIONS[:9]]).values["x"].tolist() == POINTS + POINTS[:9]


def joined(folder, *texts):
    for at, text in enumerate(texts):
        (folder / f"{at}.csv").write_text(text, encoding="utf-8")
    return infer_columns(read_table(str(folder / "*.csv"), ReadOptions()), ReadOptions(), {}).values


def test_each_file_has_its_own_mark_and_order(tmp_path):
    values = joined(
        tmp_path,
        "x;y;day\n1,234;1.000,5;13/01/1970\n2.000;2,5;02/01/1970\n",
        'x,y,day\n1.234,0.5,01/14/1970\n"3,000",7,01/03/1970\n',
    )
    assert values["x"].tolist() == [1.234, 2000, 1.234, 3000]
    assert values["y"].tolist() == [1000.5, 2.5, 0.5, 7]
    assert values["day"].tolist() == [12, 1, 13, 2]


def test_a_file_does_not_take_the_mark_of_an_unlike_one(tmp_path):
    with pytest.raises(UserError, match=r"0\.csv.*decimals or thousands"):
        joined(tmp_path, "x;y\n1,234;1\n2,345;2\n", "x,y\n1.5,1\n2.5,2\n")


@pytest.mark.parametrize("last", ["5+", ">4", "many"])
def test_a_recurring_cell_among_counts_is_a_level(last):
    assert infer([*"01234", last] * 9).columns[0].levels == (*"01234", last)


def test_a_limit_among_measurements_is_its_number():
    readings = infer([*POINTS, *["<0.1"] * 20, "100+"])
    assert readings.values["x"].tolist() == [*POINTS, *[0.1] * 20, 100]
    assert "21 cells" in readings.warnings[0]


def test_an_index_may_be_a_quantity():
    order = np.random.default_rng(0).permutation(40)
    assert infer(order * 7, "house price index").columns[0].kind == "number"
    assert infer(order * 7, "index").columns[0].kind == "ignored"
    assert infer(order, "customer index").columns[0].kind == "ignored"


def test_without_a_target_two_columns_may_hold_an_identifier():
    table = from_frame({"id": POINTS, "x": FRACTIONS})
    assert infer_columns(table, ReadOptions(), {}).columns[0].kind == "number"
    assert infer_columns(table, ReadOptions(), {}, has_target=False).columns[0].kind == "ignored"
