"""Vectors of eight doubles, and squares of eight such vectors, for kernels.

Left to itself, the compiler runs short rows and loop tails one number at a time. Here a kernel
says what it means: load a vector or a square, compute with the usual operators, then store or
total the result. Operands broadcast as in NumPy: a scalar over a vector, a vector over the rows of
a square. LLVM maps them to whatever registers the processor has.
"""

from clearfit._runtime.simd.arithmetic import (
    ROUNDER,
    absolute,
    binary_exponent,
    column_totals,
    lane,
    lane_bits,
    lane_numbers,
    lowest_bit,
    ones_first,
    polynomial,
    power_of_two,
    row_totals,
    splat,
    sqrt,
    total,
    transposed,
    where,
    with_lane,
    zero_square,
)
from clearfit._runtime.simd.kinds import LANES, Square, Vector, aligned, padded
from clearfit._runtime.simd.memory import (
    load,
    load_column,
    load_first,
    load_run,
    load_square,
    prefetch,
    prefetch_line,
    store,
    store_first,
    store_run,
    store_square,
)

__all__ = [
    "LANES",
    "ROUNDER",
    "Square",
    "Vector",
    "absolute",
    "aligned",
    "binary_exponent",
    "column_totals",
    "lane",
    "lane_bits",
    "lane_numbers",
    "load",
    "load_column",
    "load_first",
    "load_run",
    "load_square",
    "lowest_bit",
    "ones_first",
    "padded",
    "polynomial",
    "power_of_two",
    "prefetch",
    "prefetch_line",
    "row_totals",
    "splat",
    "sqrt",
    "store",
    "store_first",
    "store_run",
    "store_square",
    "total",
    "transposed",
    "where",
    "with_lane",
    "zero_square",
]
