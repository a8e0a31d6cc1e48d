"""Text in English and Simplified Chinese, kept in TOML files beside the code that uses it."""

from clearfit._text.catalog import LANGUAGES, Catalog, checked_language, figure_language, fill

__all__ = ["LANGUAGES", "Catalog", "checked_language", "figure_language", "fill"]
