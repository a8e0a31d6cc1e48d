"""Text in English and Simplified Chinese, kept in TOML files beside the code that uses it."""

from clearfit._text.catalog import Catalog, checked_language, figure_language, fill
from clearfit._text.message import Message, count_of, list_of, translated

__all__ = [
    "Catalog",
    "Message",
    "checked_language",
    "count_of",
    "figure_language",
    "fill",
    "list_of",
    "translated",
]
