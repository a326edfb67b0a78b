"""HalfKAv2_hm: every man, given the king's square, on a board mirrored so that the king is on files e to h."""

from functools import cache

from nnue.board.position import KING
from nnue.features.pieces import PieceFeatures, piece_features

PLANES = 11  # five types of each colour; the kings share one


def _view(perspective: int, king: int) -> int:
    """XOR with this gives a square as the perspective sees it."""
    return 56 * perspective ^ (7 if king & 7 < 4 else 0)


def factorizer(perspective: int, king: int, colour: int, piece: int, square: int) -> int:
    """The man and its square, whatever the king's."""
    return 64 * (2 * (piece - 1) + (colour != perspective)) + (square ^ _view(perspective, king))


def index(perspective: int, king: int, colour: int, piece: int, square: int) -> int:
    rank, file = divmod(king ^ _view(perspective, king), 8)
    king_bucket = 4 * (7 - rank) + 7 - file
    return 64 * PLANES * king_bucket + factorizer(
        perspective, king, perspective if piece == KING else colour, piece, square
    )


@cache
def halfka_v2_hm() -> PieceFeatures:
    return piece_features("halfka_v2_hm", 32 * 64 * PLANES, index, factorizer)
