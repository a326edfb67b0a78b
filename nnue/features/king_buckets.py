"""The piece-square inputs of most engines, in bullet's order: 768 rows for each bucket of the king's square."""

from collections.abc import Sequence

import numpy as np

from nnue.features.counts import CountTable
from nnue.features.feature_set import NO_ROW
from nnue.features.pieces import PieceFeatures

_KING_PLANE = 5


def block_rows(merge_kings: bool) -> int:
    return 704 if merge_kings else 768


def _summary(layout: np.ndarray, mirror: bool, merge_kings: bool, material: CountTable | None) -> str:
    block = "king_bucket" if material is None else f"({layout.max() + 1} * material + king_bucket)"
    start = f"{block_rows(merge_kings)} * {block} + " if layout.any() or material else ""
    lines = [
        f"row = {start}384 * enemy + 64 * piece + square",
        f"enemy is 1 for the other side's men{', but 0 for both kings' * merge_kings}. piece is 0 (pawn) to 5 (king).",
        "Squares run from a1 = 0 and b1 = 1 to h8 = 63. From Black's perspective they are XORed with 56.",
        *["If the perspective's king is on files e to h, they are also XORed with 7."] * mirror,
    ]
    if start:
        lines.append("king_bucket by the square of the perspective's king, from its first rank:")
        lines += ["".join(f"{bucket:3}" for bucket in rank) for rank in layout.reshape(8, 8)]
    return "\n".join(lines)


def king_buckets(
    name: str, layout: Sequence[int], mirror: bool, merge_kings: bool, material: CountTable | None
) -> PieceFeatures:
    """`layout` has a bucket for each of the king's 64 squares. Each class of `material` has its own set of buckets."""
    by_king, classes = np.array(layout), material.size if material else 1
    buckets, size = int(by_king.max()) + 1, block_rows(merge_kings)
    kind, perspective, king, colour, plane, square = np.indices((classes, *PieceFeatures.table_shape), sparse=True)
    view = 56 * perspective ^ 7 * (mirror & (king % 8 > 3))
    enemy = (colour != perspective) & ~(merge_kings & (plane == _KING_PLANE))
    table = size * (buckets * kind + by_king[king ^ view]) + 384 * enemy + 64 * plane + (square ^ view)
    rows, summary = classes * buckets * size, _summary(by_king, mirror, merge_kings, material)
    shared_rows = np.full(rows, NO_ROW, np.int32)
    return PieceFeatures(name, rows, "int16", table.astype(np.int32), shared_rows, material, summary=summary)
