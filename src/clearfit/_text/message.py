"""Sentences that are made in English, and can be said again in a report's language."""

from collections.abc import Callable, Iterable
from functools import reduce
from typing import Any, Self

from clearfit._text.catalog import Catalog
from clearfit.errors import quoted


class Message(str):
    """The English text at a key of a package's catalog. A value may itself be a message."""

    source: tuple[str, str, dict[str, Any]]  # The package, the key and the values.

    def __new__(cls, package: str, key: str, /, **values: Any) -> Self:
        message = super().__new__(cls, Catalog(package)(key, **values))
        message.source = (package, key, values)
        return message

    @property
    def key(self) -> str:
        """Which sentence it is, whatever its wording."""
        return self.source[1]

    def __getnewargs_ex__(self) -> tuple[tuple[str, str], dict[str, Any]]:
        return self.source[:2], self.source[2]


def translated(text: Any, lang: str) -> Any:
    """A message in that language. Anything else is returned as it is."""
    if not isinstance(text, Message):
        return text
    package, key, values = text.source
    return Catalog(package, lang)(
        key, **{name: translated(each, lang) for name, each in values.items()}
    )


def count_of(count: int, noun: str) -> Message:
    """ "1 row" or "2,000 rows", for a noun of `_text/text`."""
    return Message(__package__, f"nouns.{noun}.{int(count != 1)}", count=f"{count:,}")


def list_of(texts: Iterable[Any], limit: int = 6, quote: Callable[[Any], str] = quoted) -> Message:
    """Quote the first few texts and count the rest. `quote` may give messages."""
    texts = list(texts)
    first, *others = [quote(text) for text in texts[:limit]] or [""]
    shown = reduce(lambda a, b: Message(__package__, "list.pair", a=a, b=b), others, first)
    key = "list.whole" if len(texts) <= limit else "list.cut"
    return Message(__package__, key, shown=shown, more=len(texts) - limit)
