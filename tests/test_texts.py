"""Every catalog says the same things in both languages."""

import re
import tomllib
from pathlib import Path

import pytest

import clearfit
from clearfit._text import Message, count_of, list_of, translated
from clearfit._text.catalog import PLACEHOLDER

SOURCE = Path(clearfit.__file__).parent


def texts(found, key=""):
    if isinstance(found, str):
        return {key: found}
    parts = found.items() if isinstance(found, dict) else enumerate(found)
    return {at: text for name, part in parts for at, text in texts(part, f"{key}.{name}").items()}


@pytest.mark.parametrize("path", sorted(SOURCE.rglob("en.toml")), ids=lambda path: path.parts[-3])
def test_chinese_has_the_same_keys_and_no_other_values(path):
    en, zh = (
        texts(tomllib.loads(each.read_text("utf-8"))) for each in (path, path.with_stem("zh"))
    )
    assert en.keys() == zh.keys()
    for key in en:
        names = [{found[1] for found in PLACEHOLDER.finditer(each[key])} for each in (en, zh)]
        assert names[1] <= names[0], key
        words = re.findall(
            r"\b[a-z]{3,}\b", re.sub(r"\$+[^$]*\$+|`[^`]*`|\{\{.*?\}\}", "", en[key])
        )
        assert len(words) < 5 or re.search("[\u4e00-\u9fff]", zh[key]), key


def test_a_message_is_english_until_it_is_translated():
    message = Message("clearfit._text", "list.cut", shown=count_of(1, "row"), more=2000)
    assert message == "1 row and 2,000 more"
    assert translated(message, "zh") == "1 行 及另外 2,000 个"
    assert translated(list_of(["{{more}}"]), "zh") == "'{{more}}'"
