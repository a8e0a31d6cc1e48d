import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.utils import murmurhash3_32

from clearfit.errors import UserError
from clearfit.tables import MISSING, ReadOptions, from_frame, infer_columns, read_columns
from clearfit.tables.hashing import hash_cells, missing_bucket
from clearfit.tables.numbers import NO_VALUE


def reference(text, name, bits):
    seed = murmurhash3_32(name, 0, positive=True)
    return murmurhash3_32(text, seed, positive=True) % 2**bits


def buckets(cells, name="x", bits=24):
    return hash_cells(pl.Series(cells), name, bits).tolist()


def test_saved_models_depend_on_these_values():
    pinned = {"a": 429161, "abcde": 753656, "北京市x": 375762, "7": 140823, "-3": 346851}
    assert buckets(list(pinned), "x", 20) == list(pinned.values())
    assert missing_bucket("城市", 18) == reference("", "城市", 18)


@given(
    st.lists(st.text(min_size=1).map(lambda text: text + "z"), min_size=1),
    st.text(),
    st.integers(1, 24),
)
def test_it_is_murmur_hash_3(cells, name, bits):
    assert buckets(cells, name, bits) == [reference(cell, name, bits) for cell in cells]


@given(st.lists(st.integers(-(2**53), 2**53), min_size=1))
def test_a_code_is_the_same_however_it_is_stored(codes):
    expected = [reference(str(code), "x", 24) for code in codes]
    for cells in (codes, map(float, codes), map(str, codes), (f"{each}.00" for each in codes)):
        assert buckets(list(cells)) == expected
    assert buckets([f"00{abs(each)}" for each in codes]) == buckets(list(map(abs, codes)))


def test_other_spellings_are_left_alone():
    cells = ["0a", "1.50", "1.", ".0", "-.0", "a.0", "1.2.0", "00.5", "100", "Ab", "-", "nan1"]
    assert buckets(cells) == [reference(cell, "x", 24) for cell in cells]


def test_missing_cells_have_no_bucket():
    blanks = [None, "", *NO_VALUE, *map(str.upper, NO_VALUE)]
    kept = reference("n", "x", 24)
    assert buckets(["n", *blanks, "n"]) == [kept, *[MISSING] * len(blanks), kept]
    assert buckets([1.0, np.nan, None]) == [*buckets([1]), MISSING, MISSING]
    assert buckets([None, None]) == [MISSING] * 2
    assert buckets([]) == []


def test_a_long_column_agrees_with_its_cells():
    codes = np.random.default_rng(0).integers(300, size=150_000)
    assert buckets(codes) == np.array(buckets(range(300)))[codes].tolist()


def test_which_columns_are_hashed():
    rng, rows = np.random.default_rng(0), 1000
    many = rng.integers(400, size=rows)
    frame = {
        "site": [f"s{each}" for each in many],
        "user_id": many,
        "forced": many,
        "seldom_twice": [f"u{each}" for each in rng.integers(20_000, size=rows)],
        "price": many,
        "few": [f"s{each % 100}" for each in many],
        "never_twice": [f"r{each}" for each in range(rows)],
        "order_id": rng.permutation(rows),
        "label": [f"s{each}" for each in many],
    }
    table, options = from_frame(frame), ReadOptions(hash_bits=10)
    kinds = {"forced": "category", "label": "category"}
    found = infer_columns(table, options, kinds, list(frame)[:-1])
    assert ["hashed" if each.hash_bits else each.kind for each in found.columns] == [
        *["hashed"] * 4,
        *("number", "category", "ignored", "ignored", "category"),
    ]
    assert not any(each.levels for each in found.columns[:4])
    piece = from_frame({name: cells[5:8] for name, cells in frame.items()})
    for name, values in read_columns(piece, found.columns[:4], ReadOptions()).values.items():
        np.testing.assert_array_equal(values, found.values[name][5:8], strict=True)


@pytest.mark.parametrize("bits", [0, -1, 25])
def test_bits_are_limited(bits):
    with pytest.raises(UserError, match="--hash-bits must be from 1 to 24"):
        ReadOptions(hash_bits=bits)
