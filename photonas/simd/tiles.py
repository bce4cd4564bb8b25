"""Between rows, which hold one sample each, and vectors, which hold one number of many samples.

Numbers move in square tiles of `LANES` by `LANES`. `tile` is room for one.
"""

from collections.abc import Sequence
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from photonas.simd import routine
from photonas.simd.functions import Ptr, Vec
from photonas.simd.vector import LANES, Typed, intrinsic, numbers, vectors, zero_like


@intrinsic
def transpose_tile(_: Any, source: Any, source_step: Any, target: Any, target_step: Any) -> Typed:
    """`LANES` vectors, by interleaving their first half with their second log₂ `LANES` times.

    On each side they lie so many vectors apart.
    """

    def lower(context: Any, builder: ir.IRBuilder, call: Any, values: Sequence[ir.Value]) -> None:
        index, half = ir.IntType(32), LANES // 2
        sources, targets = (
            [builder.gep(first, [builder.mul(step, step.type(n))]) for n in range(LANES)]
            for first, step in (values[:2], values[2:])
        )
        rows = [builder.extract_value(builder.load(each, align=1), 0) for each in sources]
        order = [lane + side for lane in range(LANES) for side in (0, LANES)]
        masks = [ir.VectorType(index, LANES)(order[n : n + LANES]) for n in (0, LANES)]
        for _ in range(half.bit_length()):
            pairs = zip(rows[:half], rows[half:], strict=True)
            rows = [builder.shuffle_vector(*pair, mask) for pair in pairs for mask in masks]
        for row, place in zip(rows, targets, strict=True):
            builder.store(cgutils.make_anonymous_struct(builder, [row]), place, align=1)

    return types.none(source, types.intp, target, types.intp), lower


@routine
def to_lanes(rows: Ptr, stride: int, count: int, width: int, lanes: Ptr, tile: Ptr) -> None:
    """Read `count` rows of `width` numbers. The other lanes become 0."""
    zero, tiled = zero_like(tile[0]), width - width % LANES
    for sample in range(count, LANES):
        tile[sample] = zero
    for start in range(0, tiled, LANES):
        for sample in range(count):
            tile[sample] = vectors(rows + sample * stride + start)[0]
        transpose_tile(tile, 1, lanes + start, 1)
    for column in range(tiled, width):
        lanes[column] = zero
        for sample in range(count):
            numbers(lanes + column)[sample] = rows[sample * stride + column]


@routine
def to_rows(
    lanes: Ptr, scale: Vec, rows: Ptr, stride: int, count: int, width: int, tile: Ptr
) -> None:
    """Write `count` rows of `width` numbers, each multiplied by its sample's lane of `scale`."""
    tiled = width - width % LANES
    for start in range(0, tiled, LANES):
        for column in range(LANES):
            tile[column] = lanes[start + column] * scale
        transpose_tile(tile, 1, tile, 1)
        for sample in range(count):
            vectors(rows + sample * stride + start)[0] = tile[sample]
    for column in range(tiled, width):
        tile[0] = lanes[column] * scale
        for sample in range(count):
            rows[sample * stride + column] = numbers(tile)[sample]
