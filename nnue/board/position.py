"""A position in compiled code: four bit planes, and the rules that apply to them.

A move is 16 bits: kind << 14 | origin << 8 | target << 2 | promoted piece (0 knight to 3 queen). Castling is the king
taking its own rook, and 0 is no move.
"""

from typing import NamedTuple

import numpy as np

from nnue.board.attacks import STEP_ATTACKS, bishop_attacks, rook_attacks
from nnue.board.bits import EMPTY, ONE, Bitboard, bit, bit_at, lowest_square, only_if, popcount
from nnue.jit import inline

PAWN, KNIGHT, BISHOP, ROOK, QUEEN, KING = range(1, 7)
WHITE, BLACK = 0, 1
NORMAL, PROMOTION, CASTLING, EN_PASSANT = range(4)
MOST_MEN = 32

FIRST_RANK = np.uint64(0xFF)
_BACK_RANKS = np.uint64(0xFF000000000000FF)

SOUND, TOO_MANY_MEN, WRONG_KINGS, PAWN_ON_BACK_RANK, KING_CAN_BE_TAKEN = range(5)
FLAWS = {
    TOO_MANY_MEN: f"it has more than {MOST_MEN} men",
    WRONG_KINGS: "it doesn't have one king a side",
    PAWN_ON_BACK_RANK: "a pawn stands on the first or last rank",
    KING_CAN_BE_TAKEN: "the side that is not to move is in check",
}


class Position(NamedTuple):
    """Bit n of a square's piece type is that square's bit in `typeN`."""

    black: Bitboard
    type0: Bitboard
    type1: Bitboard
    type2: Bitboard
    castling: Bitboard  # the rooks that may still castle
    en_passant: Bitboard  # the target square, if a capture there is legal
    turn: int


NO_MEN = Position(EMPTY, EMPTY, EMPTY, EMPTY, EMPTY, EMPTY, WHITE)


@inline
def make_move(kind: int, origin: int, target: int, promoted: int) -> int:
    return kind << 14 | origin << 8 | target << 2 | promoted


@inline
def move_parts(move: int) -> tuple[int, int, int, int]:
    return move >> 14 & 3, move >> 8 & 63, move >> 2 & 63, move & 3


@inline
def occupied(position: Position) -> Bitboard:
    return position.type0 | position.type1 | position.type2


@inline
def men(position: Position, colour: int) -> Bitboard:
    return position.black ^ only_if(colour ^ 1, occupied(position))


@inline
def pawns(position: Position) -> Bitboard:
    return position.type0 & ~(position.type1 | position.type2)


@inline
def rooks(position: Position) -> Bitboard:
    return position.type2 & ~(position.type0 | position.type1)


@inline
def kings(position: Position) -> Bitboard:
    return position.type1 & position.type2


@inline
def piece_type(position: Position, square: int) -> int:
    """0 for an empty square."""
    return bit_at(position.type0, square) | bit_at(position.type1, square) << 1 | bit_at(position.type2, square) << 2


@inline
def put(position: Position, squares: Bitboard, piece: int, colour: int) -> Position:
    """Replace what stands on `squares`. Piece 0 of colour 0 empties them."""
    return Position(
        position.black & ~squares | only_if(colour, squares),
        position.type0 & ~squares | only_if(piece & 1, squares),
        position.type1 & ~squares | only_if(piece >> 1 & 1, squares),
        position.type2 & ~squares | only_if(piece >> 2, squares),
        position.castling,
        position.en_passant,
        position.turn,
    )


@inline
def with_state(position: Position, castling: Bitboard, en_passant: Bitboard, turn: int) -> Position:
    return Position(position.black, position.type0, position.type1, position.type2, castling, en_passant, turn)


@inline
def king_square(position: Position, colour: int) -> int:
    return lowest_square(kings(position) & men(position, colour)) & 63


@inline
def attackers(position: Position, square: int, colour: int) -> Bitboard:
    """Those of `colour`'s enemies that attack a square."""
    type0, type1, type2 = position.type0, position.type1, position.type2
    found = (
        STEP_ATTACKS[colour & 1, PAWN, square] & pawns(position)
        | STEP_ATTACKS[0, KNIGHT, square] & type1 & ~(type0 | type2)
        | STEP_ATTACKS[0, KING, square] & kings(position)
        | bishop_attacks(square, occupied(position)) & type0 & (type1 | type2)
        | rook_attacks(square, occupied(position)) & type2 & ~type1
    )
    return found & men(position, colour ^ 1)


@inline
def in_check(position: Position, colour: int) -> bool:
    return attackers(position, king_square(position, colour), colour) != EMPTY


@inline
def flaw(position: Position) -> int:
    """`SOUND`, or the key in `FLAWS` of what no game can reach."""
    if popcount(occupied(position)) > MOST_MEN:
        return TOO_MANY_MEN
    if popcount(kings(position)) != 2 or popcount(kings(position) & position.black) != 1:
        return WRONG_KINGS
    if pawns(position) & _BACK_RANKS:
        return PAWN_ON_BACK_RANK
    return KING_CAN_BE_TAKEN if in_check(position, position.turn ^ 1) else SOUND


@inline
def attacks(position: Position, origin: int) -> Bitboard:
    """The squares that the man on `origin` attacks or defends.

    Every type's squares are computed and one is kept, since a branch on the type is mispredicted half of the time.
    """
    piece, everyone = piece_type(position, origin), occupied(position)
    return (
        STEP_ATTACKS[bit_at(position.black, origin), piece, origin & 63]
        | only_if((piece == BISHOP) | (piece == QUEEN), bishop_attacks(origin, everyone))
        | only_if((piece == ROOK) | (piece == QUEEN), rook_attacks(origin, everyone))
    )


@inline
def targets(position: Position, origin: int) -> Bitboard:
    """Where the side to move's man on `origin` can go, ignoring pins, checks and castling."""
    turn, everyone, attacked = position.turn & 1, occupied(position), attacks(position, origin)
    forward = 8 - 16 * turn
    push = bit(origin + forward) & ~everyone
    push |= only_if((push != EMPTY) & (origin >> 3 == 1 + 5 * turn), bit(origin + 2 * forward) & ~everyone)
    as_pawn = push | attacked & (everyone | position.en_passant)
    return (as_pawn if piece_type(position, origin) == PAWN else attacked) & ~men(position, turn)


@inline
def is_capture(position: Position, move: int) -> bool:
    """Whether an enemy stands on the move's target: not so for en passant, nor for no move at all."""
    return (move != 0) & (bit(move_parts(move)[2]) & men(position, position.turn ^ 1) != EMPTY)


@inline
def _en_passant_target(position: Position, pushed: int) -> Bitboard:
    """The square behind a pawn that has just moved two, if taking it there is legal."""
    behind = pushed ^ 8
    takers = STEP_ATTACKS[position.turn & 1 ^ 1, PAWN, behind & 63] & pawns(position) & men(position, position.turn)
    while takers:
        taken = put(position, bit(lowest_square(takers)) | bit(pushed), 0, 0)
        if not in_check(put(taken, bit(behind), PAWN, position.turn), position.turn):
            return bit(behind)
        takers &= takers - ONE
    return EMPTY


@inline
def with_rights(position: Position, castling: Bitboard, en_passant: int, turn: int) -> Position:
    """With those of a file's rights that can hold. `en_passant` is a square, or 64."""
    kept, target = EMPTY, EMPTY
    for colour in range(2):
        rank = FIRST_RANK << np.uint64(56 * colour) & men(position, colour)
        kept |= only_if(kings(position) & rank != EMPTY, castling & rooks(position) & rank)
    position = with_state(position, kept, EMPTY, turn)
    pushed = bit(en_passant ^ 8) & pawns(position) & men(position, turn ^ 1)
    if en_passant >> 3 == 5 - 3 * turn and pushed and not bit(en_passant) & occupied(position):
        target = _en_passant_target(position, en_passant ^ 8)
    return with_state(position, kept, target, turn)


@inline
def play(position: Position, move: int) -> Position:
    """The position after a pseudo-legal move."""
    kind, origin, target, promoted = move_parts(move)
    turn, piece = position.turn, piece_type(position, origin)
    after = put(position, bit(origin) | bit(target ^ 8 if kind == EN_PASSANT else target), 0, 0)
    if kind == CASTLING:
        rank = origin & 56
        after = put(after, bit(rank + (6 if target > origin else 2)), KING, turn)
        after = put(after, bit(rank + (5 if target > origin else 3)), ROOK, turn)
    else:
        after = put(after, bit(target), KNIGHT + promoted if kind == PROMOTION else piece, turn)
    lost_rights = bit(origin) | bit(target) | only_if(piece == KING, FIRST_RANK << np.uint64(56 * turn))
    after = with_state(after, position.castling & ~lost_rights, EMPTY, turn ^ 1)
    if (piece == PAWN) & (origin ^ target == 16):
        return with_state(after, after.castling, _en_passant_target(after, target), turn ^ 1)
    return after
