"""One table, saved in every form, gives one `clearfit fit --json`."""

import bz2
import datetime
import gzip
import io
import json
import lzma
from contextlib import redirect_stderr, redirect_stdout

import numpy as np
import pytest
from tables.forms import (
    as_arff,
    as_csv,
    as_jsonl,
    as_parquet,
    as_svmlight,
    as_xls,
    as_xlsx,
    as_zip,
)

from clearfit.cli import main

NAMES = ["income", "share", "visits", "joined", "city", "won"]
KINDS = ["real", "real", "integer", 'date "yyyy-MM-dd"', "{北京,上海,广州}", "{yes,no}"]


def make_rows():
    rng = np.random.default_rng(0)
    for at in range(60):
        income = round(float(rng.uniform(500, 9000)), 2)
        share = None if at % 11 == 5 else round(float(rng.uniform(1, 99)), 3)
        joined = datetime.date(2022, 1, 1) + datetime.timedelta(int(rng.integers(700)))
        won = "yes" if income + rng.normal(0, 2500) > 5000 else "no"
        yield [income, share, int(rng.integers(4)), joined, ["北京", "上海", "广州"][at % 3], won]


ROWS = list(make_rows())
TABLE = [NAMES, *ROWS]
CSV = as_csv(TABLE)


def respelled(blank=None, **spellings):
    rules = [spellings.get(name, lambda cell: cell) for name in NAMES]
    return [NAMES] + [
        [blank if cell is None else rule(cell) for rule, cell in zip(rules, row, strict=True)]
        for row in ROWS
    ]


def european(number):
    return f"{number:,}".translate(str.maketrans(",.", ".,"))


TITLED = [["Customers of 2024"], [], *TABLE[:30], [], *TABLE[30:], ["Total", 1.5], ["Source: CRM"]]
UNITS = [NAMES, ["EUR", "%", "count", "day", None, None], *ROWS]
MERGED = [["Account", None, None, "joined", "city", "won"], NAMES[:3] + [None] * 3, *ROWS]
HALF_TEXT = respelled(float("nan"), share=lambda x: european(x) + "0" if x > 50 else x)
FORMS = {
    "tsv": as_csv(TABLE, "\t"),
    "aligned": "\n".join("".join(f"{c!s:>12}" for c in row) for row in respelled("NA")).encode(),
    "padded": CSV.replace(b",", b" ,  "),
    "gbk": CSV.decode().encode("gbk"),
    "utf-16": CSV.decode().replace("\n", "\r\n").encode("utf-16"),
    "titled": as_csv(TITLED),
    "units": as_csv(UNITS),
    "two headers": as_csv(MERGED),
    "decimal commas": as_csv(respelled("?", income=european, share=european), ";"),
    "signs": as_csv(respelled(income="${:,}".format, share="{}%".format)),
    "day first": as_csv(respelled(joined="{:%d/%m/%Y}".format)),
    "month names": as_csv(respelled(joined="{:%b %d, %Y}".format)),
    "gz": gzip.compress(CSV),
    "bz2": bz2.compress(CSV),
    "xz": lzma.compress(CSV),
    "zip": as_zip({"d/t.csv": CSV, "README.txt": "Hello", "__MACOSX/d/._t.csv": "?"}),
    "xlsx": as_xlsx(TABLE),
    "xlsx titled": as_xlsx(TITLED),
    "xlsx units": as_xlsx(UNITS),
    "xlsx merged": as_xlsx(MERGED, merged=["A1:C1", "D1:D2", "E1:E2", "F1:F2"]),
    "xlsx gaps": as_xlsx([[], ["Report"], *([None, *row[:2], None, *row[2:]] for row in TABLE)]),
    "xlsx text and errors": as_xlsx(HALF_TEXT),
    "xlsx with a cover": as_xlsx(About=[["Read me"], ["first"]], Data=TABLE, Sheet3=[]),
    "xlsx zipped": as_zip({"t.xlsx": as_xlsx(TABLE)}),
    "xls": as_xls(TABLE),
    "xls titled": as_xls(TITLED),
    "parquet": as_parquet(TABLE),
    "jsonl": as_jsonl(TABLE),
    "jsonl mixed, gz": gzip.compress(as_jsonl(respelled(visits=lambda n: n or "0"))),
    "arff": as_arff(TABLE, KINDS),
    "sparse arff": as_arff(TABLE, KINDS, sparse=True),
}


def fit(data, folder):
    """The exit status, the output and the errors of the command."""
    path = folder / "data"  # No suffix gives the type away.
    path.write_bytes(data)
    out, err = io.StringIO(), io.StringIO()
    with redirect_stdout(out), redirect_stderr(err), pytest.raises(SystemExit) as stop:
        main(["fit", str(path), "--C", "1", "--json", "--out", str(folder / "fit")])
    return stop.value.code, out.getvalue(), err.getvalue()


@pytest.fixture(scope="module")
def summary(tmp_path_factory):
    def summarise(data):
        status, out, err = fit(data, tmp_path_factory.mktemp("form"))
        assert status == 0, err
        return json.loads(out)

    return summarise


@pytest.fixture(scope="module")
def expected(summary):
    found = summary(CSV)
    assert (found["rows"], found["target"]) == (60, "won")
    assert list(found["columns"].values()) == ["number", "number", "number", "date", "category"]
    return found


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_summary(form, summary, expected):
    assert summary(FORMS[form]) == expected


def test_svmlight_gives_the_same_summary(summary):
    rows = [["feature_1", "feature_2", "label"]]
    rows += [[row[0], row[2], 1 if row[-1] == "yes" else -1] for row in ROWS]
    assert summary(as_svmlight(rows)) == summary(as_csv(rows))


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (
            as_xlsx(Train=TABLE, Test=TABLE),
            "several sheets: 'Train', 'Test'. Choose one with --sheet",
        ),
        (as_zip({"a.csv": CSV, "b.csv": CSV}), "several files: 'a.csv', 'b.csv'"),
        (as_csv(respelled(joined="{0:%m}/01/{0:%Y}".format)), "day or the month first"),
        (as_xlsx(respelled(income=lambda x: f"1,{int(x) % 900 + 100}")), "decimals or thousands"),
    ],
    ids=["sheets", "archive", "dates", "commas"],
)
def test_an_ambiguous_file_names_the_cause(data, cause, tmp_path):
    status, _, err = fit(data, tmp_path)
    assert status == 2
    assert cause in " ".join(err.split())
