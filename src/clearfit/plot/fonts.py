"""Finding a font with Chinese characters, and fitting each text to the fonts at hand.

Plain text falls back from font to font, glyph by glyph. A text with `$math$` does not: outside the
dollar signs it has its first font only, so there the Chinese font must come first.
"""

import re
from contextlib import suppress
from functools import cache
from pathlib import Path

from matplotlib import font_manager
from matplotlib.text import Text

LATIN = "DejaVu Sans"  # Comes with Matplotlib.
# Best first. Before 3.11 Matplotlib sees only the first face of a .ttc file, which for Noto is the
# Japanese one and for PingFang the Hong Kong one. Both hold the Simplified characters too.
CHINESE = (
    "Microsoft YaHei",
    "PingFang SC",
    "Hiragino Sans GB",
    "Noto Sans CJK SC",
    "Noto Sans SC",
    "Source Han Sans SC",
    "Source Han Sans CN",
    "WenQuanYi Micro Hei",
    "WenQuanYi Zen Hei",
    "PingFang HK",
    "Noto Sans CJK JP",
    "DengXian",
    "Heiti SC",
    "Arial Unicode MS",
    "SimHei",
    "SimSun",
    "Noto Serif CJK SC",
)
HOW_TO_INSTALL = (
    "No font with Chinese characters was found, so figures are labelled in English. Install Noto "
    "Sans CJK SC (Debian and Ubuntu: sudo apt install fonts-noto-cjk; Fedora: sudo dnf install "
    "google-noto-sans-cjk-fonts), or on Windows the optional feature Chinese (Simplified) "
    "Supplemental Fonts."
)
CJK = re.compile("[\u2e80-\u9fff\uac00-\ud7af\uf900-\ufaff\uff00-\uffef]+")
DOLLAR = re.compile(r"(?<!\\)\$")


@cache
def chinese_font() -> str | None:
    if (name := _best_known()) is None:
        _add_new_fonts()
        return _best_known()
    return name


def _best_known() -> str | None:
    fonts = font_manager.fontManager.ttflist
    known = {font.name for font in fonts if font.name in CHINESE and Path(font.fname).exists()}
    return next((name for name in CHINESE if name in known), None)


def _add_new_fonts() -> None:
    """Matplotlib lists the system's fonts once, and never notices one installed later."""
    known = {font.fname for font in font_manager.fontManager.ttflist}
    for path in set(font_manager.findSystemFonts()) - known:
        with suppress(OSError, RuntimeError, ValueError):  # Bitmap fonts and broken files.
            font_manager.fontManager.addfont(path)


def families(lang: str) -> list[str]:
    if (chinese := chinese_font()) is None:
        return [LATIN]
    return [chinese, LATIN] if lang == "zh" else [LATIN, chinese]


def has_glyph(family: str, character: str) -> bool:
    path = font_manager.findfont(font_manager.FontProperties(family=[family]))
    return font_manager.get_font(path).get_char_index(ord(character)) != 0


def has_math(text: str) -> bool:
    count = len(DOLLAR.findall(text))
    return count > 0 and count % 2 == 0


def fit_fonts(text: Text) -> None:
    """Give a text with Chinese in it the fonts that hold all its characters."""
    words = text.get_text()
    if not CJK.search(words) or (chinese := chinese_font()) is None:
        return
    if has_math(words):
        text.set_fontfamily([chinese, LATIN])
        text.set_text(_regrouped(words, chinese))
    elif chinese not in text.get_fontfamily():
        text.set_fontfamily([*text.get_fontfamily(), chinese])


def _regrouped(words: str, chinese: str) -> str:
    """Hand what the Chinese font lacks to the math font, and the reverse."""

    def borrowed(found: re.Match[str]) -> str:
        return found[0] if has_glyph(chinese, found[0]) else rf"$\mathrm{{{found[0]}}}$"

    parts = DOLLAR.split(words)
    parts[::2] = [re.sub(r"[^\x00-\x7f]", borrowed, part) for part in parts[::2]]
    parts[1::2] = [CJK.sub(r"{\\mathdefault{\g<0>}}", part) for part in parts[1::2]]
    return "$".join(parts)
