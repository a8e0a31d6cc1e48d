from pathlib import Path

import pytest

from clearfit.workflow import runs
from clearfit.workflow.outputs import folder_for

QUICK = ("fit", "sample:breast-cancer", "--C", "1", "--out", "out")


@pytest.mark.parametrize(
    ("flags", "reports"),
    [((), ["report.html"]), (("--format", "docx"), ["report.docx"]), (("--no-report",), [])],
)
def test_the_report_is_saved_with_the_model(clearfit, flags, reports):
    assert clearfit(*QUICK, *flags).status == 0
    names = sorted(path.name for path in Path("out").iterdir())
    assert names == ["model.clearfit", *reports, "summary.json"]


def test_the_language_changes_only_the_report(clearfit):
    flags = ("--format", "md", "--recall", "0.95", "--json")
    assert clearfit(*QUICK, *flags).summary == clearfit(*QUICK, *flags, "--lang", "zh").summary
    assert "按召回率达到 95% 选出" in Path("out/report.md").read_text(encoding="utf-8")


def test_an_unknown_language_is_refused_before_any_work(clearfit):
    run = clearfit("fit", "absent.csv", "--lang", "fr")
    assert (run.status, run.err) == (2, "Error: There is no language 'fr'. Use en or zh.")


def test_findings_come_first_and_once(clearfit):
    rows = [f"{row % 7},{row % 2 * 10 + row % 3},{row % 2}" for row in range(200)]
    Path("leak.csv").write_text("\n".join(["a,leak,y", *rows]), encoding="utf-8")
    out = clearfit("fit", "leak.csv", "--no-report").out
    first = clearfit("fit", "leak.csv", "--no-report", "--json").summary["findings"][0]
    assert out.startswith("Findings")
    assert first["columns"] == ["leak"]
    assert " ".join(out.split()).count(first["message"]) == 1


def test_public_data_keeps_its_credit_and_names_its_folder(clearfit, monkeypatch):
    monkeypatch.setattr(runs, "credit_of", lambda source: "Wolberg (1993)")
    assert "Wolberg (1993)" in clearfit(*QUICK, "--no-report").out
    assert "Wolberg (1993)" in clearfit(*QUICK, "--no-report", "--json").err
    assert folder_for("uci:adult") == Path("adult-fit")
