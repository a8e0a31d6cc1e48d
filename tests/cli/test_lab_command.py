import json
import subprocess
import sys

import pytest

from clearfit import labs


@pytest.fixture(scope="module", autouse=True)
def no_public_data(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("CLEARFIT_DATA", raising=False)
        patch.setenv("CLEARFIT_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="module")
def written(tmp_path_factory, no_public_data):
    """Every lab in each language, side by side. A missing glyph would warn, and so fail."""
    folder = tmp_path_factory.mktemp("实验 报告")
    python = [sys.executable, "-W", "error", "-W", "ignore:No font with Chinese characters"]
    command = [*python, "-m", "clearfit", "lab", "all", "--seed", "3"]
    with (
        subprocess.Popen([*command, "--lang", "en", "--out", folder / "en"]) as english,
        subprocess.Popen([*command, "--lang", "zh", "--out", folder / "zh"]) as chinese,
    ):
        assert (english.wait(), chinese.wait()) == (0, 0)
    return folder


@pytest.mark.parametrize("name", labs.NAMES)
def test_a_seed_gives_the_same_results_in_either_language(written, name):
    en, zh = (
        json.loads((written / lang / name / "results.json").read_bytes()) for lang in ("en", "zh")
    )
    assert en.pop("timings").keys() == zh.pop("timings").keys()
    assert en == zh
    assert en["results"]
    assert (en["command"], en["seed"]) == (f"clearfit lab {name} --seed 3", 3)
    assert {"clearfit", "numpy", "python"} <= en["versions"].keys()


@pytest.mark.parametrize("name", labs.NAMES)
@pytest.mark.parametrize(
    ("lang", "first", "last"), [("en", "Aim", "questions"), ("zh", "实验目的", "思考题")]
)
def test_each_page_works_offline_on_a_phone(written, check_page, name, lang, first, last):
    page = check_page(written / lang / name / "report.html")
    titles, text = page.locator("h2").all_inner_texts(), page.inner_text("body")
    assert first in "".join(titles) and last in titles[-1]
    assert page.locator("img").count() > 3
    assert not any(mark in text for mark in ("{{", "$", "\\frac"))
    assert (written / lang / name / "listing.py").exists()


def test_the_index_leads_to_every_report(written, check_page):
    links = check_page(written / "zh" / "index.html").locator("a[href$='.html']").all()
    assert [link.get_attribute("href") for link in links] == [
        f"{name}/report.html" for name in labs.NAMES
    ]


def test_without_a_name_it_lists_the_labs(clearfit):
    run = clearfit("lab", "--lang", "zh-CN")
    assert [line.split()[0] for line in run.out.splitlines()[:7]] == list(labs.NAMES)
    assert "逻辑回归" in run.out


@pytest.mark.parametrize("format", ["docx", "md"])
def test_flags_reach_the_lab_and_each_run_gets_a_new_folder(clearfit, tmp_path, format):
    (tmp_path / "labs").mkdir()
    run = clearfit("lab", "--format", format, "Descent", "--rate", "0.03")
    assert (tmp_path / run.out.strip()).samefile(
        tmp_path / "labs-2" / "descent" / f"report.{format}"
    )
    record = json.loads((tmp_path / "labs-2" / "descent" / "results.json").read_bytes())
    assert record["command"] == "clearfit lab descent --seed 0 --rate 0.03"
    assert run.err.startswith("descent: ")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["logistik"], "There is no lab 'logistik'. Choose from descent,"),
        (["polyfit", "--rows", "0"], "--rows must be a whole number from"),
        (["polyfit", "--rows", "9" * 400], "--rows must be a whole number from"),
        (["polyfit", "--noise", "nan"], "--noise must be a number from"),
        (["polyfit", "--seed", "-1"], "--seed must be"),
        (["polyfit", "--lang", "fr"], "Use en or zh"),
        (["naive-bayes", "--covariance", "5"], "correlation"),
        (["all", "--rows", "5"], "--rows"),
    ],
)
def test_a_mistake_is_one_line_and_writes_nothing(clearfit, tmp_path, arguments, message):
    run = clearfit("lab", *arguments)
    assert run.status == 2
    assert message in run.err.splitlines()[-1]
    assert not list(tmp_path.iterdir())


def test_from_python_it_shows_in_a_notebook():
    report = labs.run("descent", seed=1, rows=20)
    assert report.results["settings"]["rows"] == 20
    assert report.document.title in report._repr_html_()
    with pytest.raises(ValueError, match="no setting 'row'"):
        labs.run("descent", row=20)
