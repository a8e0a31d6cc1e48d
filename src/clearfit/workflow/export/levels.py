"""SQL that finds a cell's level as `tables.labels` does.

SQL can fold the case and spacing of ASCII alone, so each answer is one that the reader is known to
share. A cell that might be another spelling of a level, and might not, is left unread.
"""

import math
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache

import polars as pl

from clearfit.tables import MISSING, UNSEEN, Column, distinct_names
from clearfit.tables.labels import encode_labels, folded
from clearfit.tables.numbers import NO_VALUE
from clearfit.workflow.encoding import CategoryEncoder
from clearfit.workflow.export.cells import as_float, blanking, is_text, trimmed
from clearfit.workflow.export.numbers import is_plain
from clearfit.workflow.export.syntax import Branch, case, number, text, texts

# What an import may have typed as BOOLEAN.
_TRUTHS = {"true": ("true", "t", "yes", "y", "1"), "false": ("false", "f", "no", "n", "0")}
_LETTERS = (range(0xC0, 0x250), range(0x370, 0x530))  # Accented Latin; Greek and Cyrillic.
_IDEOGRAPHS = range(0x4E00, 0xA000)  # Folding changes none of these.
_EXACT_DIGITS = 15
_UNKNOWN = "\uffff"  # A cell that no branch reads.


def level_names(encoder: CategoryEncoder) -> dict[int, str]:
    """Term → what the query calls it. The reference is −1."""
    terms = range(-1, len(encoder.terms))
    return dict(zip(terms, distinct_names(map(encoder.level_of, terms)), strict=True))


def cell(raw: str, column: Column, missing: Sequence[str]) -> str:
    """Trimmed text. A BOOLEAN is spelled as in the training file."""
    branches = list(blanking(raw, missing))
    truths = {
        truth: [level for level in column.levels if folded(level) in spellings]
        for truth, spellings in _TRUTHS.items()
    }
    if any(truths.values()):
        spelled = [(text(t), text(found[0])) for t, found in truths.items() if len(found) == 1]
        truth = case(spelled, text(_UNKNOWN), of=f"CAST({raw} AS TEXT)")
        branches.append((f"typeof({raw}) = 'BOOLEAN' AND {raw} IS NOT NULL", truth))
    branches += [(f"NOT {is_text(raw)} AND {lost}", text(_UNKNOWN)) for lost in _lost(raw, column)]
    return case(branches, f"nullif({trimmed(raw)}, '')")


def _lost(raw: str, column: Column) -> Iterator[str]:
    """Tests for a typed cell that no longer shows which level it was."""
    x, values = trimmed(raw), [as_float(each) for each in column.levels]
    pairs, counts = list(zip(column.levels, values, strict=True)), Counter(values)
    if alike := [each for each, value in pairs if math.isfinite(value) and counts[value] > 1]:
        yield f"{x} IN {texts(alike)}"  # 1.1 beside 1.10.
    if any(each[:1].isdigit() and math.isnan(value) for each, value in pairs):
        # 10:30 or 1/2/2024, taken for a time or a date.
        yield f"{x} GLOB '[0-9][0-9]*[-:]*' AND {x} NOT IN {texts(column.levels)}"


def level(x: str, column: Column, encoder: CategoryEncoder) -> str:
    """The name of a cell's term, or NULL if the cell is unread."""
    return _Levels(column.levels, encoder).of(x)


class _Levels:
    def __init__(self, levels: Sequence[str], encoder: CategoryEncoder) -> None:
        names = level_names(encoder)
        self.levels, self.keys = levels, [folded(each) for each in levels]
        self.results = {
            code: text(names[term]) for code, term in enumerate(encoder.term_of_code, UNSEEN)
        }

    def of(self, x: str) -> str:
        found = self._read([*self.levels, *self._other_cases()])
        own = [spelling for spelling, result in found.items() if text(spelling) == result]
        others = {text(each): result for each, result in found.items() if text(each) != result}
        key = f"rtrim(replace(replace({x}, '  ', ' '), '  ', ' '), '.。 ')"
        strange = f"ltrim({x}, printable || {text(self._familiar())})"
        return case(
            [
                *[(f"{x} IN {texts(own)}", x)] * bool(own),
                *_lookup(x, others),
                (f"{x} IS NULL OR lower({x}) IN {texts(sorted(NO_VALUE))}", self.results[MISSING]),
                (f"{strange} = '' AND instr({x}, '     ') = 0", self._by_key(key)),
                (self._is_foreign(strange), self.results[UNSEEN]),
            ]
        )

    def _read(self, spellings: Iterable[str]) -> dict[str, str]:
        """What the reader itself makes of these."""
        cells = pl.Series(list(dict.fromkeys(spellings)), dtype=pl.String)
        codes = encode_labels(cells, self.levels, False)
        return {cell: self.results[code] for cell, code in zip(cells, codes, strict=True)}

    def _other_cases(self) -> Iterator[str]:
        for each in self.levels:
            if not each.isascii():
                yield from (each.upper(), each.lower(), each.title(), folded(each))

    def _by_key(self, key: str) -> str:
        """For a cell whose only differences from a level can be ASCII case, spaces and dots."""
        groups = defaultdict(list)
        for code, each in enumerate(self.keys):
            groups[each].append(code)
        alone = {text(k): self.results[codes[0]] for k, codes in groups.items() if len(codes) == 1}
        # AA and Aa: only a cell in the same case is one of them.
        cased = [self.levels[at] for codes in groups.values() if len(codes) > 1 for at in codes]
        exact = {text(each): result for each, result in self._read(cased).items()}
        untidy = [folded(each) for each in cased if not each.isalpha() or not each.isascii()]
        numbers, doubts = self._by_number(key)
        doubts += [(f"lower({key}) IN {texts(untidy)}", "NULL")] * bool(untidy)
        words = case(alone.items(), case(doubts, self.results[UNSEEN]), of=f"lower({key})")
        return case([(f"{key} = ''", "NULL"), *numbers, *_lookup(key, exact)], words)

    def _by_number(self, key: str) -> tuple[list[Branch], list[Branch]]:
        """007, 7.0 and 7 are one level. Returns what is settled before words are, and after."""
        groups = defaultdict(list)
        for code, each in enumerate(self.keys):
            value = as_float({"true": "1", "false": "0"}.get(each, each).replace(",", "."))
            if not math.isnan(value):
                groups[value].append(code)
        if not groups:
            return [], []
        values = {
            number(value): self.results[codes[0]] if len(codes) == 1 else "NULL"
            for value, codes in groups.items()
            if math.isfinite(value)
        }
        is_short = f"length({key}) <= {_EXACT_DIGITS} AND rtrim({key}, '0.') <> '-'"
        by_value = case(values.items(), self.results[UNSEEN], of=f"CAST({key} AS DOUBLE)")
        truths = {text(truth): result for truth, result in self._read(_TRUTHS).items()}
        numeral = f"trim(lower({key}), digits || '+-.,_e') IN ('', 'inf', 'infinity', 'nan')"
        return [(f"{is_plain(key)}\n  AND {is_short}", by_value)], [
            *_lookup(f"lower({key})", truths),
            (numeral, "NULL"),
        ]

    def _familiar(self) -> str:
        """The levels' characters beyond ASCII that folding leaves alone, wherever they stand."""
        present = sorted({*"".join(self.keys), "。"})
        return "".join(c for c in present if not c.isascii() and _is_inert(c))

    def _is_foreign(self, strange: str) -> str:
        """Whether text starts with a letter that no spelling of any level can hold."""
        alphabet = set(_decomposed("".join(self.keys)) + "truefalseinfinity")
        doubtful = "".join(c for c, parts in _letters().items() if parts <= alphabet)
        ranges = "\n  OR ".join(
            f"unicode({strange}) BETWEEN {each[0]} AND {each[-1]}"
            for each in (*_LETTERS, _IDEOGRAPHS)
        )
        return f"({ranges})\n  AND instr({text(doubtful)}, substr({strange}, 1, 1)) = 0"


def _lookup(x: str, results: dict[str, str]) -> list[Branch]:
    spellings = defaultdict(list)
    for spelling, result in results.items():
        spellings[result].append(spelling)
    return [(f"{x} IN ({', '.join(each)})", result) for result, each in spellings.items()]


def _is_inert(character: str) -> bool:
    """Marks and Hangul's parts join their neighbours, and digits of any script are numbers."""
    kind = unicodedata.category(character)
    is_stable = unicodedata.normalize("NFKC", character) == character == character.lower()
    return is_stable and kind[0] in "LPS" and not "\u1100" <= character <= "\u11ff"


def _decomposed(words: str) -> str:
    return unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", words).casefold())


@cache
def _letters() -> dict[str, set[str]]:
    """Each of `_LETTERS`, and the characters that it folds to."""
    return {chr(at): set(_decomposed(chr(at))) - {" "} for each in _LETTERS for at in each}
