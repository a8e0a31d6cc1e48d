"""Files that are too large to hold, cut into pieces that any process can read alone."""

from clearfit.tables.pieces.cutting import Source, cut, cuttable_type, memory_needed
from clearfit.tables.pieces.piece import Piece

__all__ = ["Piece", "Source", "cut", "cuttable_type", "memory_needed"]
