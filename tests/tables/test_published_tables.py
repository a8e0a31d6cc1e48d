"""Public data sets, read as they are published."""

import numpy as np
import pytest

from clearfit.tables import ReadOptions, align, infer_columns, read_table

# File → rows, columns, and the last column's counts, from the publishers' descriptions.
PUBLISHED = {
    "a9a/a9a": (32_561, 124, [24_720, 7_841]),
    "adult/adult.data": (32_561, 15, [24_720, 7_841]),
    "adult/adult.test": (16_281, 15, [12_435, 3_846]),
    "bank/bank.csv": (4_521, 17, [4_000, 521]),
    "bank/bank-full.csv": (45_211, 17, [39_922, 5_289]),
    "bank/bank-additional.csv": (4_119, 21, [3_668, 451]),
    "bank/bank-additional-full.csv": (41_188, 21, [36_548, 4_640]),
    "banknote/data_banknote_authentication.txt": (1_372, 5, [762, 610]),
    "internet_ads/ad.data": (3_279, 1_559, [459, 2_820]),
    "iris/iris.data": (150, 5, [50, 50, 50]),
    "skin/Skin_NonSkin.txt": (245_057, 4, [50_859, 194_198]),
    "spambase/spambase.data": (4_601, 58, [2_788, 1_813]),
}


@pytest.mark.parametrize("name", PUBLISHED)
def test_a_table_has_its_published_size_and_classes(name, public_file):
    table = read_table(str(public_file(name)), ReadOptions())
    target = list(table.columns)[-1]
    found = infer_columns(table, ReadOptions(), {target: "category"})
    counts = np.bincount(found.values[target]).tolist()
    assert (len(table), len(table.columns), counts) == PUBLISHED[name]
    assert found.warnings == []
    assert not any(column.reason for column in found.columns)


def test_faithful_starts_below_its_prose(public_file):
    table = read_table(str(public_file("faithful/faithful.dat")), ReadOptions())
    values = infer_columns(table, ReadOptions(), {}).values
    assert {name: (len(each), each[0]) for name, each in values.items()} == {
        "eruptions": (272, 3.6),
        "waiting": (272, 79),
    }


def test_the_short_test_file_of_a9a_gets_its_last_feature(public_file):
    train = read_table(str(public_file("a9a/a9a")), ReadOptions())
    test = read_table(str(public_file("a9a/a9a.t")), ReadOptions(), train.columns)
    test = align(test, infer_columns(train, ReadOptions(), {}).columns, "label", True)
    assert (len(test), test.columns["feature_123"].sum()) == (16_281, 0)
