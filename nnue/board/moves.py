"""Moves that a file names: whether they are legal, and what a capture wins. Chess960 is allowed throughout."""

import numpy as np

from nnue.board.bits import EMPTY, ONE, Bitboard, bit, lowest_square
from nnue.board.position import (
    CASTLING,
    EN_PASSANT,
    KING,
    NORMAL,
    PAWN,
    PROMOTION,
    Position,
    attackers,
    in_check,
    is_capture,
    make_move,
    men,
    move_parts,
    occupied,
    pawns,
    piece_type,
    play,
    put,
    targets,
)
from nnue.jit import helper, inline

PIECE_VALUES = np.array([0, 100, 300, 300, 500, 900, 0])


@inline
def of_type(position: Position, piece: int) -> Bitboard:
    planes = position.type0 if piece & 1 else ~position.type0
    planes &= position.type1 if piece & 2 else ~position.type1
    return planes & (position.type2 if piece & 4 else ~position.type2)


@inline
def _span(first: int, second: int) -> Bitboard:
    """From one square to the other, both included."""
    return bit(max(first, second)) - bit(min(first, second)) | bit(max(first, second))


@helper
def _can_castle(position: Position, king: int, rook: int) -> bool:
    """The right is held and the way is free. Whether the king crosses an attacked square isn't checked."""
    rank = king & 56
    way = _span(king, rank + (6 if rook > king else 2)) | _span(rook, rank + (5 if rook > king else 3))
    held = bit(rook) & position.castling & men(position, position.turn) != EMPTY
    return piece_type(position, king) == KING and held and way & occupied(position) & ~bit(king) & ~bit(rook) == EMPTY


@inline
def _kind(position: Position, origin: int, target: int) -> int:
    """Of a move other than castling."""
    is_pawn = bit(origin) & pawns(position) != EMPTY
    promotes, passes = is_pawn & (target >> 3 == 7 - 7 * position.turn), is_pawn & (bit(target) == position.en_passant)
    return PROMOTION * promotes + EN_PASSANT * passes


@inline
def is_pseudo_legal(position: Position, move: int) -> bool:
    kind, origin, target, promoted = move_parts(move)
    ours = (bit(origin) & men(position, position.turn) != EMPTY) & ((promoted == 0) | (kind == PROMOTION))
    if kind == CASTLING:
        return ours and _can_castle(position, origin, target)
    return ours & (bit(target) & targets(position, origin) != EMPTY) & (kind == _kind(position, origin, target))


@helper
def is_legal(position: Position, move: int) -> bool:
    return is_pseudo_legal(position, move) and not in_check(play(position, move), position.turn)


@inline
def resets_clock(position: Position, move: int) -> bool:
    return is_capture(position, move) | (bit(move_parts(move)[1]) & pawns(position) != EMPTY)


@helper
def move_between(position: Position, origin: int, target: int, promoted: int) -> int:
    """The legal move, or 0. `promoted` is a piece type or 0. A king castles onto its rook, or by two squares."""
    kind = _kind(position, origin, target)
    if piece_type(position, origin) == KING:
        if origin & 7 == 4 and abs(target - origin) == 2 and not bit(target) & position.castling:
            target = origin & 56 | 7 * (target > origin)
        kind = CASTLING if bit(target) & position.castling & men(position, position.turn) else NORMAL
    move = make_move(kind, origin, target, max(promoted - 2, 0))
    return move if (kind == PROMOTION) == (PAWN < promoted < KING) and is_legal(position, move) else 0


@helper
def any_move(position: Position) -> int:
    """A legal move, and a quiet one if there is any, or 0."""
    found, origins = 0, men(position, position.turn)
    while origins:
        origin = lowest_square(origins)
        origins &= origins - ONE
        squares = targets(position, origin)
        while squares:
            target = lowest_square(squares)
            squares &= squares - ONE
            move = make_move(_kind(position, origin, target), origin, target, 0)
            if is_legal(position, move):
                if move >> 14 == NORMAL and not is_capture(position, move):
                    return move
                found = move
    return found


@helper
def static_exchange(position: Position, move: int, gains: np.ndarray) -> int:
    """What a move wins if each side may then take on its target, least man first. Pins and promotions don't count.

    `gains` is room for 32 numbers.
    """
    kind, origin, target, _ = move_parts(move)
    gains[0] = PIECE_VALUES[PAWN if kind == EN_PASSANT else piece_type(position, target)]
    standing, colour, depth = piece_type(position, origin), position.turn, 0
    position = put(position, bit(origin) | bit(target ^ 8 if kind == EN_PASSANT else target), 0, 0)
    while attackers(position, target, colour):
        takers, piece = attackers(position, target, colour), PAWN
        while not takers & of_type(position, piece):
            piece += 1
        position, colour = put(position, bit(lowest_square(takers & of_type(position, piece))), 0, 0), colour ^ 1
        if piece == KING and attackers(position, target, colour):
            break
        depth += 1
        gains[depth], standing = PIECE_VALUES[standing] - gains[depth - 1], piece
    for each in range(depth, 0, -1):
        gains[each - 1] = min(gains[each - 1], -gains[each])
    return gains[0]
