"""Damage to an xls file that would make fastexcel use up all memory.

The file keeps its parts in chains of sectors (Microsoft's [MS-CFB]), and one may have become a
loop. Each sheet declares its extent ([MS-XLS]), and room is made for whatever it says.
"""

import re
import struct
from collections.abc import Iterator

import numpy as np

_FIRST_MARK = 0xFFFFFFFA  # Numbers from here on name no sector.
_HEADER_BYTES, _LISTED_AT = 512, 76
_ENTRY_WORDS, _SMALL_BYTES = 32, 4096
_SHEET_START = re.compile(rb"\x09\x08\x10\x00\x00\x06\x10\x00")
_DIMENSIONS, _SHEET_END = (0x200, 14), (0xA, 0)  # A record's type and length.


def extents(data: bytes) -> Iterator[tuple[int, int]]:
    """The rows and columns that each sheet declares."""
    at = 0
    while start := _SHEET_START.search(data, at):
        at = start.start()
        while at + 18 <= len(data):
            kind, length, top, bottom, left, right = struct.unpack_from("<HHIIHH", data, at)
            at += 4 + length
            if (kind, length) == _DIMENSIONS and bottom and right:
                yield (bottom - top) % 2**32, (right - left) % 2**32
            if (kind, length) in (_DIMENSIONS, _SHEET_END):
                break
        else:
            return


def check_chains(data: bytes) -> None:
    """Raise ValueError unless every chain ends."""
    if len(data) < _HEADER_BYTES:
        raise ValueError("the header is cut short")
    shift, directory_start, small_start, list_start = struct.unpack_from("<30xH16xI8xI4xI", data)
    if shift not in (9, 12):
        raise ValueError("sectors have an unknown size")
    padded = data + bytes(-len(data) % (1 << shift))
    sectors = np.frombuffer(padded, "<u4").reshape(-1, 1 << shift - 2)[1:]
    listed = np.append(
        np.frombuffer(data[_LISTED_AT:_HEADER_BYTES], "<u4"),
        sectors[_chain(sectors[:, -1], list_start), :-1],
    )
    listed = listed[listed < _FIRST_MARK]
    if len(listed) > len(sectors) or (listed >= len(sectors)).any():
        raise ValueError("the table of chains lies outside the file")
    following = sectors[listed].ravel()[: len(sectors)]
    small = sectors[_chain(following, small_start)].ravel()
    entries = sectors[_chain(following, directory_start)].reshape(-1, _ENTRY_WORDS)
    for at, (start, size) in enumerate(entries[:, -3:-1].tolist()):
        if size:  # The first entry is the stream that holds all the small ones.
            _chain(small if at and size < _SMALL_BYTES else following, start)


def _chain(following: np.ndarray, start: int) -> list[int]:
    chain: list[int] = []
    while start < len(following):
        if len(chain) == len(following):
            raise ValueError("a chain is a loop")
        chain.append(start)
        start = int(following[start])
    return chain
