"""Pieces of text: ranges of bytes that begin and end between records.

One quick scan of a file finds the cuts and counts its lines. It parses no cell.
"""

import io
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import BinaryIO, Self, TypeVar

import numpy as np

from clearfit.errors import UserError
from clearfit.tables.decoding import EVIDENCE, to_utf8
from clearfit.tables.pieces.piece import Piece

_SKIMMED = 1 << 16  # Bytes at a time, which stay in the processor's cache.

P = TypeVar("P", bound="TextPiece")


@dataclass(frozen=True)
class TextPiece(Piece):
    start: int
    stop: int
    encoding: str
    is_last: bool

    def text(self) -> bytes:
        with self.path.open("rb") as file:
            file.seek(self.start)
            data = file.read(self.stop - self.start)
        if len(data) < self.stop - self.start:
            raise UserError(f"{self.name} became shorter while it was being read. Try again.")
        return _decoded(data, self.name, self.encoding, self.first)

    def opening(self, rows: int) -> Self:
        if rows >= self.lines:
            return self
        with self.path.open("rb") as file:
            file.seek(self.start)
            data = self._records(file, rows * (self.stop - self.start) // self.lines)
        stop = min(self.start + len(data), self.stop)
        return replace(self, stop=stop, lines=rows, is_last=self.is_last and stop == self.stop)

    def _records(self, file: BinaryIO, size: int) -> bytes:
        return file.read(size) + file.readline()


def scan(file: BinaryIO, piece: P, size: int) -> Iterator[P]:
    """Each piece from the start of `piece` on."""
    end = file.seek(0, io.SEEK_END)
    while piece.start < end:
        file.seek(piece.start)
        lines, has_quotes, is_ascii = _skim(file, size)
        stop = file.tell()
        if piece.encoding == "ascii" and not is_ascii:  # The first accent may come late.
            piece = replace(piece, encoding=encoding_from(file, piece.start, piece.name))
        if has_quotes:
            file.seek(piece.start)
            data = piece._records(file, size)
            lines += data.count(b"\n", stop - piece.start)
            stop = piece.start + len(data)
        yield replace(piece, lines=lines + 1, stop=stop, is_last=stop == end)
        piece = replace(piece, first=piece.first + lines, start=stop)


def _skim(file: BinaryIO, size: int) -> tuple[int, bool, bool]:
    """Of so many bytes and the rest of their last line: the lines, any quotes, and all ASCII."""
    lines, has_quotes, is_ascii = 0, False, True
    blocks = (file.read(min(_SKIMMED, size - at)) for at in range(0, size, _SKIMMED))
    for block in chain(blocks, islice(file, 1)):
        lines += int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")))
        has_quotes, is_ascii = has_quotes or b'"' in block, is_ascii and block.isascii()
    return lines, has_quotes, is_ascii


def encoding_from(file: BinaryIO, start: int, name: str) -> str:
    file.seek(start)
    while (data := file.read(EVIDENCE)) and data.isascii():
        pass
    return to_utf8(data + file.read(EVIDENCE) + file.readline(), name, None)[1]


def _decoded(data: bytes, name: str, encoding: str, first: int) -> bytes:
    try:
        return to_utf8(data, name, encoding)[0]
    except UserError:
        for number, line in enumerate(data.split(b"\n"), first):
            to_utf8(line, f"{name}, line {number},", encoding)
        raise
