import json
from typing import NamedTuple

import pytest

from clearfit.cli import main


class Run(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def summary(self):
        assert self.status == 0, self.err
        return json.loads(self.out)


@pytest.fixture
def clearfit(capsys, monkeypatch, tmp_path):
    """Run the command line in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "80")

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        lines = [line for line in err.splitlines() if not line.startswith("Compiling")]
        return Run(stop.value.code, out, "\n".join(lines))

    return run
