import io
import json
import pickle
import zipfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.dummy import DummyClassifier

from clearfit import LogisticRegression, load, save
from clearfit.persistence import ModelFileError, archive, codec, replacing

X = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 2)), columns=["高", "b"])
Y = np.array(["cat", "狗"] * 20, dtype=object)


@pytest.fixture
def path(tmp_path):
    save(LogisticRegression().fit(X, Y), tmp_path / "m.clearfit")
    return tmp_path / "m.clearfit"


def rewrite(path, change):
    with zipfile.ZipFile(path) as old:
        members = {name: old.read(name) for name in old.namelist()}
    manifest = json.loads(members["model.json"])
    change(manifest, members)
    with zipfile.ZipFile(path, "w") as new:
        for name, data in (members | {"model.json": json.dumps(manifest)}).items():
            new.writestr(name, data)


def test_a_model_comes_back_whole(path):
    model = LogisticRegression(
        C=np.inf,
        tol=np.float32(1e-6),
        class_weight={"狗": 2},
        random_state=np.random.RandomState(3),
    ).fit(X, Y)
    save(model, path)
    loaded = load(path)
    np.testing.assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))
    np.testing.assert_array_equal(loaded.history_.loss, model.history_.loss)
    assert vars(loaded).keys() == vars(model).keys()
    assert (loaded.C, loaded.class_weight, type(loaded.tol)) == (np.inf, {"狗": 2}, np.float32)
    assert loaded.random_state.rand() == model.random_state.rand()
    assert loaded.classes_.dtype == object
    assert loaded.feature_names_in_.tolist() == ["高", "b"]
    assert loaded.set_params(warm_start=True).fit(X, Y).converged_


ATOMS = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(),
    st.floats(),
    st.text(),
    st.integers(0, 99).map(np.int16),
    st.floats().map(np.float64),
    st.text("ab", max_size=2).map(np.str_),
)


@given(st.recursive(ATOMS, lambda v: st.lists(v) | st.tuples(v, v) | st.dictionaries(ATOMS, v)))
def test_values_keep_their_types(value):
    arrays, file = [], io.BytesIO()
    archive.write_archive(file, codec.encode(value, arrays), arrays)
    file.seek(0)
    assert repr(codec.decode(*archive.read_archive(file))) == repr(value)


def test_damage_is_an_error_or_harmless(path):
    whole, expected = path.read_bytes(), load(path).coef_
    for at in range(0, len(whole), 13):
        path.write_bytes(whole[:at])
        with pytest.raises(ModelFileError, match=r"m\.clearfit"):
            load(path)
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 0x55]) + whole[at + 1 :])
        try:
            np.testing.assert_array_equal(load(path).coef_, expected)
        except ModelFileError as error:
            assert "m.clearfit" in str(error)


def as_npy(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda m, _: m.update(clearfit_format=2), "newer format 2.*Upgrade"),
        (lambda m, _: m.pop("clearfit_format"), "not a clearfit model"),
        (lambda m, _: m["model"].update(type="pathlib.Path"), "does not know"),
        (lambda m, _: m["model"]["fields"].update(predict=1), "does not know"),
        (lambda m, _: m["model"]["params"].update(fit=1), "does not know"),
        (lambda m, _: m["model"]["fields"].pop("coef_"), "damaged"),
        (lambda m, _: m["model"]["fields"].update(n_features_in_=9), "damaged"),
        (lambda _, z: z.update({"arrays/0.npy": as_npy(np.array([{}]))}), "damaged"),
    ],
)
def test_altered_files_are_refused(path, change, message):
    rewrite(path, change)
    with pytest.raises(ModelFileError, match=message):
        load(path)


def test_a_pickle_is_not_opened(path):
    path.write_bytes(pickle.dumps([1]))
    with pytest.raises(ModelFileError, match="not a clearfit model"):
        load(path)


def test_there_is_a_limit_on_what_a_file_unpacks_to(path, monkeypatch):
    monkeypatch.setattr(archive, "MAX_UNPACKED_BYTES", 100)
    with pytest.raises(ModelFileError, match="limit"):
        load(path)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (LogisticRegression(), "not fitted"),
        (DummyClassifier().fit(X, Y), "cannot hold a sklearn"),
        ({"a": 1}, "not a clearfit model"),
    ],
)
def test_only_fitted_models_are_saved(path, model, message):
    with pytest.raises(ModelFileError, match=message):
        save(model, path)
    assert load(path).converged_


def test_a_failed_write_leaves_the_earlier_file(path):
    before = path.read_bytes()
    with pytest.raises(OSError, match="full"), replacing(path) as file:
        file.write(b"half")
        raise OSError("disk full")
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


def test_permissions_are_those_of_any_new_file(path):
    path.with_name("other").write_text("")
    assert path.stat().st_mode == path.with_name("other").stat().st_mode
