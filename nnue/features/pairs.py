"""Feature sets with a feature for two men: one that attacks another, or two pawns.

Their functions see the board from one perspective: its men are "own", and its squares are XORed with its view.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations, product
from typing import NamedTuple

import numpy as np

from nnue.board.attacks import empty_board_attacks
from nnue.board.position import KING, PAWN
from nnue.features.feature_set import NO_ROW, FeatureSet


class Man(NamedTuple):
    enemy: int
    piece: int
    square: int


View = Callable[[int, int], int]
"""(perspective, its king's square) to what its squares are XORed with: 56 for Black, and 7 more to mirror."""
PairIndex = Callable[[Man, Man], int | None]


@dataclass(frozen=True, eq=False)
class PairFeatures(FeatureSet):
    views: np.ndarray  # int32 [perspective, king]


@dataclass(frozen=True, eq=False)
class ThreatFeatures(PairFeatures):
    table_shape = (2, 6, 64, 2, 6, 64)  # the attacker (enemy, piece type - 1, square), then its victim
    most_by_man = (2, 8)


@dataclass(frozen=True, eq=False)
class PawnPairFeatures(PairFeatures):
    table_shape = (2, 64, 2, 64)  # enemy and square of each; symmetric
    most_by_man = (17 / 2, 0)  # three files hold 17 other pawns, and each pair has two


def squares_of(piece: int) -> range:
    return range(8, 56) if piece == PAWN else range(64)


def flipped(perspective: int, king: int) -> int:
    return 56 * perspective


def king_on_the_left(perspective: int, king: int) -> int:
    return 56 * perspective ^ (7 if king & 7 >= 4 else 0)


def tabulate_view(view: View) -> np.ndarray:
    return np.array([[view(perspective, king) for king in range(64)] for perspective in range(2)], np.int32)


def threat_features(name: str, rows: int, weight_type: str, view: View, index: PairIndex) -> ThreatFeatures:
    """`index` takes a man and one that it attacks or defends. Sliders stop at the first man, and pins don't count."""
    table, kinds = np.full(ThreatFeatures.table_shape, NO_ROW, np.int32), list(product(range(2), range(PAWN, KING + 1)))
    for enemy, piece in kinds:
        for origin in squares_of(piece):
            attacker, victims = Man(enemy, piece, origin), table[enemy, piece - 1, origin]
            for target, kind in product(empty_board_attacks(piece, enemy, origin), kinds):
                if target in squares_of(kind[1]) and (row := index(attacker, Man(*kind, target))) is not None:
                    victims[kind[0], kind[1] - 1, target] = row
    return ThreatFeatures(name, rows, weight_type, table, np.full(rows, NO_ROW, np.int32), tabulate_view(view))


def pawn_pair_features(name: str, rows: int, weight_type: str, view: View, index: PairIndex) -> PawnPairFeatures:
    """`index` takes each two pawns on the same or on neighbouring files: own before enemy, and lower squares first."""
    table = np.full(PawnPairFeatures.table_shape, NO_ROW, np.int32)
    for first, second in combinations(
        [Man(enemy, PAWN, square) for enemy in range(2) for square in squares_of(PAWN)], 2
    ):
        near = first.square != second.square and abs(first.square % 8 - second.square % 8) <= 1
        if near and (row := index(first, second)) is not None:
            table[first.enemy, first.square, second.enemy, second.square] = row
            table[second.enemy, second.square, first.enemy, first.square] = row
    return PawnPairFeatures(name, rows, weight_type, table, np.full(rows, NO_ROW, np.int32), tabulate_view(view))
