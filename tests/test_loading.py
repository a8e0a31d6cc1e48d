import gc

import pytest

from clearfit._loading import loading


@pytest.mark.parametrize("switch", [gc.disable, gc.enable])
def test_the_collector_is_left_as_it_was_found(switch):
    switch()
    was_on = gc.isenabled()
    with pytest.raises(ImportError), loading():
        assert not gc.isenabled()
        raise ImportError
    is_on = gc.isenabled()
    gc.enable()
    assert is_on == was_on
