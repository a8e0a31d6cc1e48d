"""LaTeX as MathML."""

import html
from xml.etree.ElementTree import Element

from latex2mathml.converter import convert_to_element


def mathml(latex: str, *, is_display: bool) -> Element:
    root = convert_to_element(latex, display="block" if is_display else "inline")
    for element in root.iter():
        element.text = html.unescape(element.text or "")
    return root
