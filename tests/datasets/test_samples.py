import pytest

from clearfit.datasets import SAMPLES, load_sample
from clearfit.errors import UserError


@pytest.mark.parametrize("name", SAMPLES)
def test_a_sample_is_a_table(name):
    columns = load_sample(name)
    assert len(columns) > 4
    assert len({len(column) for column in columns.values()}) == 1


def test_classes_have_names():
    diagnosis = list(load_sample("Breast_Cancer").values())[-1]
    assert (diagnosis == "malignant").sum() == 212


def test_an_unknown_name_lists_the_known_ones():
    with pytest.raises(UserError, match="breast-cancer, iris, wine, digits, diabetes"):
        load_sample("titanic")
