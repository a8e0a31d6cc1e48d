"""Sentences that are made in English, and can be said again in a report's language."""

from collections.abc import Iterable
from typing import Any, Self

from clearfit._text.catalog import Catalog
from clearfit.errors import quoted


class Message(str):
    """The English text at a key of a package's catalog. A value may itself be a message."""

    _source: tuple[str, str, dict[str, Any]]

    def __new__(cls, package: str, key: str, /, **values: Any) -> Self:
        message = super().__new__(cls, Catalog(package)(key, **values))
        message._source = (package, key, values)
        return message

    def __getnewargs_ex__(self) -> tuple[tuple[str, str], dict[str, Any]]:
        return self._source[:2], self._source[2]


def translated(text: Any, lang: str) -> Any:
    """A message in that language. Anything else is returned as it is."""
    if not isinstance(text, Message):
        return text
    package, key, values = text._source
    return Catalog(package, lang)(
        key, **{name: translated(each, lang) for name, each in values.items()}
    )


def count_of(count: int, noun: str) -> Message:
    """ "1 row" or "2,000 rows", for a noun of `_text/text`."""
    return Message(__package__, f"nouns.{noun}.{int(count != 1)}", count=f"{count:,}")


def list_of(texts: Iterable[object], limit: int = 6) -> Message:
    """Quote the first few texts and count the rest."""
    shown = [quoted(text) for text in texts]
    key = "list.whole" if len(shown) <= limit else "list.cut"
    return Message(__package__, key, shown=", ".join(shown[:limit]), more=len(shown) - limit)
