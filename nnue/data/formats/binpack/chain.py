"""What decoding and encoding a chain share: the stem's codes, and how a move is numbered."""

import numpy as np

from nnue.board.bits import EMPTY, Bitboard, bit, count_below, leading_zeros, nth_square, only_if, popcount
from nnue.board.position import (
    CASTLING,
    EN_PASSANT,
    FIRST_RANK,
    KING,
    NORMAL,
    PAWN,
    PROMOTION,
    Position,
    kings,
    make_move,
    men,
    move_parts,
    occupied,
    piece_type,
    rooks,
    targets,
)
from nnue.jit import inline

MAGIC = b"BINP"
HEADER_BYTES = 8
STEM_BYTES = 34  # with the count
MOST_FOLLOWERS = 0xFFFF
MOST_CHAIN_BYTES = STEM_BYTES + 4 * MOST_FOLLOWERS  # a follower takes at most 5 + 5 + 20 bits
MOST_PLY = 0x3FFF

# A stem's nibbles 0 to 11 are 2 * (type - 1) + colour.
PUSHED_PAWN, WHITE_CASTLING_ROOK, BLACK_CASTLING_ROOK, BLACK_KING_TO_MOVE = range(12, 16)

Choices = tuple[Bitboard, int, Bitboard]


@inline
def index_bits(choices: int) -> int:
    """The width of an index among so many things: nothing for one."""
    return 64 - leading_zeros(np.uint64(max(choices, 1) - 1))


@inline
def move_choices(position: Position, origin: int) -> Choices:
    """A man's list of moves: its targets, 2 if each stands for four promotions (else 0), and rooks to castle with."""
    piece, turn = piece_type(position, origin), position.turn
    promotion_bits = 2 * ((piece == PAWN) & (origin >> 3 == 6 - 5 * turn))
    castling = only_if(piece == KING, position.castling & FIRST_RANK << np.uint64(56 * turn))
    return targets(position, origin), promotion_bits, castling


@inline
def count_choices(choices: Choices) -> int:
    squares, promotion_bits, castling = choices
    return (popcount(squares) << promotion_bits) + popcount(castling)


@inline
def nth_move(position: Position, origin: int, choices: Choices, index: int) -> int:
    squares, promotion_bits, castling = choices
    if promotion_bits:
        return make_move(PROMOTION, origin, nth_square(squares, index >> 2), index & 3)
    if index >= popcount(squares):
        return make_move(CASTLING, origin, nth_square(castling, index - popcount(squares)), 0)
    target = nth_square(squares, index)
    en_passant = (bit(target) == position.en_passant) & (piece_type(position, origin) == PAWN)
    return make_move(EN_PASSANT if en_passant else NORMAL, origin, target, 0)


@inline
def move_index(position: Position, choices: Choices, move: int) -> int:
    """The move's place in its man's list, or -1 if the side to move has no such move."""
    kind, origin, target, promoted = move_parts(move)
    squares, promotion_bits, castling = choices
    if kind == CASTLING:
        index = popcount(squares) + count_below(castling, target)
    else:
        index = (count_below(squares, target) << promotion_bits) + promoted
    listed = (bit(origin) & men(position, position.turn) != EMPTY) & (index < count_choices(choices))
    return index if listed and nth_move(position, origin, choices, index) == move else -1


@inline
def can_be_played(position: Position, move: int) -> bool:
    """The lists hold castling wherever the right is held, so its men and the path between them are checked here."""
    kind, origin, target, _ = move_parts(move)
    if kind != CASTLING:
        return True
    ours = men(position, position.turn)
    between = bit(max(origin, target)) - bit(min(origin, target) + 1)
    at_home = kings(position) & ours == bit(56 * position.turn + 4)
    return at_home and rooks(position) & ours & bit(target) != EMPTY and occupied(position) & between == EMPTY


@inline
def to_signed(zigzag: int) -> int:
    return zigzag >> 1 ^ -(zigzag & 1)


@inline
def to_zigzag(number: int) -> int:
    return number << 1 ^ number >> 63


@inline
def wrap_int16(number: int) -> int:
    return (number + 0x8000 & 0xFFFF) - 0x8000
