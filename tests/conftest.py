import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture
def public_file():
    """Find a public data file under CLEARFIT_DATA, or skip the test."""

    def find(name):
        folder = os.environ.get("CLEARFIT_DATA")
        if not folder or not (Path(folder) / name).exists():
            pytest.skip(f"CLEARFIT_DATA does not hold {name}")
        return Path(folder) / name

    return find
