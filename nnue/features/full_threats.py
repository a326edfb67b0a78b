"""Stockfish's threats, as of 18 and of 19, and the pawn pairs of 19."""

from itertools import product

from nnue.board.attacks import empty_board_attacks
from nnue.board.position import KING, PAWN
from nnue.features.pairs import (
    Man,
    PawnPairFeatures,
    ThreatFeatures,
    king_on_the_left,
    pawn_pair_features,
    squares_of,
    threat_features,
)

_LETTERS = " PNBRQK"


def _threats(name: str, victims: dict[str, str]) -> ThreatFeatures:
    """Each kind of attacker has a run of rows for each kind of victim, with a row for each move it could make."""
    edges, starts, rows = {}, {}, 0
    for enemy, piece in product(range(2), range(PAWN, KING + 1)):
        moves = [(origin, to) for origin in squares_of(piece) for to in empty_board_attacks(piece, enemy, origin)]
        edges[enemy, piece] = {move: number for number, move in enumerate(moves)}
        for victim_is_enemy, letter in product(range(2), victims[_LETTERS[piece]]):
            starts[enemy, piece, victim_is_enemy, _LETTERS.index(letter)] = rows
            rows += len(moves)

    def index(attacker: Man, victim: Man) -> int | None:
        start = starts.get((*attacker[:2], *victim[:2]))
        mutual = attacker.piece == victim.piece and (attacker.piece != PAWN or attacker.enemy != victim.enemy)
        if start is None or (mutual and attacker.square < victim.square):  # the reverse threat stands for both
            return None
        return start + edges[attacker[:2]][attacker.square, victim.square]

    return threat_features(name, rows, "int8", king_on_the_left, index)


def threats18() -> ThreatFeatures:
    return _threats("threats18", {"P": "PNR", "N": "PNBRQK", "B": "PNBRK", "R": "PNBRK", "Q": "PNBRQK", "K": "PNBR"})


def threats19() -> ThreatFeatures:
    return _threats("threats19", {"P": "NR", "N": "PNBRQ", "B": "PNBR", "R": "PNBR", "Q": "PNBRQ", "K": ""})


def pawn_pairs() -> PawnPairFeatures:
    def index(first: Man, second: Man) -> int:
        low, high = (48 * pawn.enemy + pawn.square - 8 for pawn in (first, second))
        return high * (high - 1) // 2 + low

    return pawn_pair_features("pawn_pairs", 96 * 95 // 2, "int8", king_on_the_left, index)
