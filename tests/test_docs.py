"""The manual's Python examples run, and its links lead somewhere."""

import re
from collections import Counter
from itertools import chain, pairwise
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt

import clearfit

ROOT = Path(__file__).parents[1]
READMES = [ROOT / "README.md", ROOT / "README.zh-CN.md"]
DOCS = sorted(ROOT.glob("docs/*.md"))
# The model file's examples continue from a model that the reader already has.
PAGES = [p for p in READMES + DOCS if p.stem != "model-file"]
EXAMPLES = {
    page.name: "\n".join(blocks)
    for page in PAGES
    if (blocks := re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL))
}


@pytest.mark.parametrize("page", EXAMPLES)
def test_examples_run_and_print(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    exec(EXAMPLES[page], {})
    assert capsys.readouterr().out


def spans(page, opened_by=None):
    """The inline tokens of each heading, paragraph and cell, or only of one kind of those."""
    tokens = MarkdownIt().enable("table").parse(page.read_text("utf-8"))
    return [
        token.children
        for opening, token in pairwise(tokens)
        if token.type == "inline" and opened_by in (None, opening.type)
    ]


def relative_links(page, opened_by=None):
    """The file and the anchor of each link and picture."""
    tokens = chain.from_iterable(spans(page, opened_by))
    addresses = (token.attrs.get("href") or token.attrs.get("src") for token in tokens)
    return [
        ((page.parent / unquote(url.path)).resolve() if url.path else page, unquote(url.fragment))
        for url in map(urlsplit, filter(None, addresses))
        if not url.scheme
    ]


def anchors(page):
    """As GitHub names them: a repeated heading gets -1, -2, ..."""
    titles = ("".join(token.content for token in span) for span in spans(page, "heading_open"))
    names = Counter(re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles)
    return {*names, *(f"{name}-{at}" for name, count in names.items() for at in range(1, count))}


@pytest.mark.parametrize("page", sorted(ROOT.glob("*.md")) + DOCS, ids=lambda page: page.name)
def test_links_and_anchors_resolve(page):
    broken = [
        (file.name, anchor)
        for file, anchor in relative_links(page)
        if not file.exists() or (anchor and anchor not in anchors(file))
    ]
    assert broken == []


@pytest.mark.parametrize("readme", READMES, ids=lambda page: page.name)
def test_every_page_is_in_the_table(readme):
    listed = {file for file, _ in relative_links(readme, "td_open")}
    assert [page.name for page in DOCS if page.resolve() not in listed] == []


def test_both_readmes_give_the_same_speeds():
    english, chinese = (re.findall(r"\| ([\d.]+)× \|", page.read_text("utf-8")) for page in READMES)
    assert english
    assert english == chinese


def test_every_estimator_is_listed():
    cells = chain.from_iterable(spans(ROOT / "docs/estimators.md", "td_open"))
    listed = {token.content for token in cells if token.type == "code_inline"}
    assert listed == {name for name in clearfit.__all__ if name[0].isupper()}
