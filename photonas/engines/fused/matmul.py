"""The matrix product behind every linear layer and convolution, forward and back.

    out[m, :] = start[m, :] + Σₖ a[rows[m] + columns[k]] · b[k, :]

`a` is reached through two tables of offsets. That makes a transpose free, and a convolution too:
the rows are the pixels, and the columns the places in a patch.
"""

from typing import Any

from photonas.simd import inline, routine
from photonas.simd.functions import Ptr
from photonas.simd.tiles import transpose_tile
from photonas.simd.vector import LANES, fma, vectors, wide_vectors

Matrix = tuple[Ptr, int]
"""Its first number, and the stride of its rows."""
Offsets = tuple[Ptr, int, int]
"""A table, a factor for its entries, and its length."""

WIDE = LANES == 16
"""AVX-512 has the registers for a tile two vectors wide."""


def _strip_of(view: Any) -> Any:
    @inline
    def strip(
        out: Matrix, start: Matrix, a: Ptr, rows: Offsets, columns: Offsets, b: Matrix
    ) -> None:
        """Eight rows at a time: their sums are independent, which hides the latency of each."""
        (table, factor, count), (places, spacing, depth) = rows, columns
        (o, o_stride), (s, s_stride), last = out, start, count - 1
        for m0 in range(0, count, 8):
            m1, m2, m3, m4 = (
                min(m0 + 1, last),
                min(m0 + 2, last),
                min(m0 + 3, last),
                min(m0 + 4, last),
            )
            m5, m6, m7 = min(m0 + 5, last), min(m0 + 6, last), min(m0 + 7, last)
            a0, c0 = a + table[m0] * factor, view(s + m0 * s_stride)[0]
            a1, c1 = a + table[m1] * factor, view(s + m1 * s_stride)[0]
            a2, c2 = a + table[m2] * factor, view(s + m2 * s_stride)[0]
            a3, c3 = a + table[m3] * factor, view(s + m3 * s_stride)[0]
            a4, c4 = a + table[m4] * factor, view(s + m4 * s_stride)[0]
            a5, c5 = a + table[m5] * factor, view(s + m5 * s_stride)[0]
            a6, c6 = a + table[m6] * factor, view(s + m6 * s_stride)[0]
            a7, c7 = a + table[m7] * factor, view(s + m7 * s_stride)[0]
            for k in range(depth):
                at, v = places[k] * spacing, view(b[0] + k * b[1])[0]
                c0, c1, c2, c3 = (
                    fma(a0[at], v, c0),
                    fma(a1[at], v, c1),
                    fma(a2[at], v, c2),
                    fma(a3[at], v, c3),
                )
                c4, c5, c6, c7 = (
                    fma(a4[at], v, c4),
                    fma(a5[at], v, c5),
                    fma(a6[at], v, c6),
                    fma(a7[at], v, c7),
                )
            view(o + m0 * o_stride)[0], view(o + m1 * o_stride)[0] = c0, c1
            view(o + m2 * o_stride)[0], view(o + m3 * o_stride)[0] = c2, c3
            view(o + m4 * o_stride)[0], view(o + m5 * o_stride)[0] = c4, c5
            view(o + m6 * o_stride)[0], view(o + m7 * o_stride)[0] = c6, c7

    return strip


_narrow, _wide = _strip_of(vectors), _strip_of(wide_vectors)


@routine
def matmul(
    out: Matrix, start: Matrix, a: Ptr, rows: Offsets, columns: Offsets, b: Matrix, width: int
) -> None:
    """`width` is rounded up to whole vectors. A `start` of stride 0 is a bias."""
    n = 0
    while n < width:
        out_n, start_n, b_n = (out[0] + n, out[1]), (start[0] + n, start[1]), (b[0] + n, b[1])
        if WIDE and n + LANES < width:
            _wide(out_n, start_n, a, rows, columns, b_n)
            n += 2 * LANES
        else:
            _narrow(out_n, start_n, a, rows, columns, b_n)
            n += LANES


@routine
def transpose(source: Matrix, rows: int, columns: int, target: Matrix) -> None:
    """Both strides are whole vectors."""
    (old, old_stride), (new, new_stride) = source, target
    tiled_rows, tiled_columns = rows - rows % LANES, columns - columns % LANES
    for column in range(0, tiled_columns, LANES):
        for row in range(0, tiled_rows, LANES):
            tile = vectors(old + row * old_stride + column)
            turned = vectors(new + column * new_stride + row)
            transpose_tile(tile, old_stride // LANES, turned, new_stride // LANES)
    for column in range(columns):
        for row in range(tiled_rows if column < tiled_columns else 0, rows):
            new[column * new_stride + row] = old[row * old_stride + column]


@routine
def copy(source: Matrix, rows: int, columns: int, target: Matrix) -> None:
    whole = columns // LANES
    for row in range(rows):
        old, new = source[0] + row * source[1], target[0] + row * target[1]
        for part in range(whole):
            vectors(new)[part] = vectors(old)[part]
        for column in range(whole * LANES, columns):
            new[column] = old[column]
