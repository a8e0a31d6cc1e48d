"""Looking texts up. A package keeps them in `text/en.toml` and `text/zh.toml`.

`{{name}}` and `{{name:.3f}}` in a text stand for values. Single braces are left to LaTeX.
"""

import re
import tomllib
from collections.abc import Mapping
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any

from clearfit.errors import UserError, quoted

LANGUAGES = ("en", "zh")
PLACEHOLDER = re.compile(r"\{\{([A-Za-z_]\w*)(?::([^{}]*))?\}\}")

# `plot.style` sets it. It stays English where no font has Chinese characters.
figure_language: ContextVar[str] = ContextVar("figure_language", default="en")


def checked_language(lang: str) -> str:
    """Also takes a locale's spelling, such as zh-CN."""
    if (short := re.split("[-_]", str(lang).strip().lower())[0]) not in LANGUAGES:
        raise UserError(f"There is no language {quoted(lang)}. Use en or zh.")
    return short


def fill(template: str, values: Mapping[str, Any]) -> str:
    return PLACEHOLDER.sub(lambda found: format(values[found[1]], found[2] or ""), template)


@dataclass(frozen=True)
class Catalog:
    package: str
    lang: str = "en"

    def __call__(self, key: str, /, **values: Any) -> str:
        """The text at a dotted key, with its values filled in."""
        return fill(self.template(key), values)

    def label(self, key: str, /, **values: Any) -> str:
        """The same for a figure, in the language that is being drawn. Call it while drawing."""
        return Catalog(self.package, figure_language.get())(key, **values)

    def template(self, key: str) -> Any:
        """What the file holds at a dotted key: a text, a list or a table."""
        found = _read(self.package, self.lang)
        for part in key.split("."):
            found = found[int(part) if isinstance(found, list) else part]
        return found


@cache
def _read(package: str, lang: str) -> Any:
    return tomllib.loads((files(package) / "text" / f"{lang}.toml").read_text(encoding="utf-8"))
