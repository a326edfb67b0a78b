"""Stockfish's features of a man given the king's square: HalfKP, HalfKAv2 and its mirrored form, HalfKAv2_hm."""

from collections.abc import Callable
from functools import partial

from nnue.board.position import KING
from nnue.features.pairs import View, flipped
from nnue.features.pieces import PieceFeatures, piece_features


def _rotated(perspective: int, king: int) -> int:
    return 63 * perspective


def _king_on_the_right(perspective: int, king: int) -> int:
    return 56 * perspective ^ (7 if king & 7 < 4 else 0)


def _man(view: View, perspective: int, king: int, colour: int, piece: int, square: int) -> int:
    """The man and its square as the perspective sees them, whatever the king's: each set's factorizer."""
    return 64 * (2 * (piece - 1) + (colour != perspective)) + (square ^ view(perspective, king))


def halfkp() -> PieceFeatures:
    def index(perspective: int, king: int, colour: int, piece: int, square: int) -> int | None:
        man = _man(_rotated, perspective, king, colour, piece, square)
        return None if piece == KING else 641 * (king ^ _rotated(perspective, king)) + 1 + man

    return piece_features("halfkp", 64 * 641, index, partial(_man, _rotated))


def _half_ka(name: str, view: View, king_buckets: int, king_bucket: Callable[[int], int]) -> PieceFeatures:
    """Eleven planes a king bucket, as the two kings share one."""

    def index(perspective: int, king: int, colour: int, piece: int, square: int) -> int:
        man = _man(view, perspective, king, perspective if piece == KING else colour, piece, square)
        return 704 * king_bucket(king ^ view(perspective, king)) + man

    return piece_features(name, king_buckets * 704, index, partial(_man, view))


def halfka_v2() -> PieceFeatures:
    return _half_ka("halfka_v2", flipped, 64, lambda king: king)


def halfka_v2_hm() -> PieceFeatures:
    return _half_ka("halfka_v2_hm", _king_on_the_right, 32, lambda king: 4 * (7 - king // 8) + 7 - king % 8)
