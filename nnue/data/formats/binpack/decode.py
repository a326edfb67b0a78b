"""Chains to records. No input, however damaged, makes this read or write out of bounds."""

import numpy as np

from nnue.board.bits import EMPTY, ONE, as_int, bit, load_big_endian, lowest_square, nth_square, popcount
from nnue.board.moves import resets_clock
from nnue.board.position import (
    BLACK,
    KING,
    MOST_MEN,
    NO_MEN,
    PAWN,
    ROOK,
    SOUND,
    TOO_MANY_MEN,
    WHITE,
    Position,
    flaw,
    in_check,
    men,
    move_parts,
    occupied,
    play,
    put,
    with_state,
)
from nnue.board.record import continues_game, pack
from nnue.data.damage import BAD_EN_PASSANT, BAD_RESULT, BAD_SCORE, CUT_OFF, ILLEGAL_MOVE
from nnue.data.formats.binpack.chain import (
    BLACK_KING_TO_MOVE,
    MOST_PLY,
    PUSHED_PAWN,
    STEM_BYTES,
    WHITE_CASTLING_ROOK,
    can_be_played,
    count_choices,
    index_bits,
    move_choices,
    move_index,
    nth_move,
    to_signed,
    wrap_int16,
)
from nnue.data.games import mark_game, with_move, with_position
from nnue.jit import inline, jit

SLACK_BYTES = 16
"""How far past `size` the decoder may read."""


@inline
def _stem_position(data: np.ndarray, at: int) -> tuple[Position, int]:
    """The stem's position, and `SOUND` or its damage."""
    position = NO_MEN
    squares = load_big_endian(data, at)
    if popcount(squares) > MOST_MEN:
        return position, TOO_MANY_MEN
    castling, pushed, turn = EMPTY, EMPTY, WHITE
    for man in range(popcount(squares)):
        square = lowest_square(squares)
        squares &= squares - ONE
        code = as_int(data[at + 8 + (man >> 1)]) >> 4 * (man & 1) & 15
        piece, colour = (code >> 1) + 1, code & 1
        if code == PUSHED_PAWN:
            piece, colour = PAWN, square >> 5
            pushed |= bit(square)
        elif code == BLACK_KING_TO_MOVE:
            piece, turn = KING, BLACK
        elif code >= WHITE_CASTLING_ROOK:
            piece, colour = ROOK, code - WHITE_CASTLING_ROOK
            castling |= bit(56 * colour + (0 if square == 56 * colour else 7))  # off the a-file means kingside
        position = put(position, bit(square), piece, colour)
    square = lowest_square(pushed)
    en_passant = bit(square ^ 8) if pushed else EMPTY
    if pushed and (popcount(pushed) > 1 or square >> 3 != 4 - turn or en_passant & occupied(position)):
        return position, BAD_EN_PASSANT
    position = with_state(position, castling, en_passant, turn)
    return position, flaw(position)


@inline
def _take(bits: np.uint64, width: int) -> tuple[int, np.uint64]:
    """The top `width` bits, which may be none, and the rest."""
    return as_int(bits >> ONE >> np.uint64(63 - width)), bits << np.uint64(width)


@inline
def _follower(position: Position, bits: np.uint64) -> tuple[int, int, int, int]:
    """One entry of the bit string: its move, its score's zigzag code, the bits it takes, and any damage."""
    ours = men(position, position.turn)
    man_bits = index_bits(popcount(ours))
    man, bits = _take(bits, man_bits)
    origin = nth_square(ours, man)
    choices = move_choices(position, origin)
    move_bits = index_bits(count_choices(choices))
    index, bits = _take(bits, move_bits)
    if (man >= popcount(ours)) | (index >= count_choices(choices)):
        return 0, 0, 0, ILLEGAL_MOVE
    # Up to four groups of a "more" bit and a nibble, lowest nibble first. The first clear "more" bit ends them.
    word, _ = _take(bits, 20)
    second = word >> 19
    third = second & word >> 14
    fourth = third & word >> 9
    groups = 1 + second + third + fourth
    nibbles = word >> 15 & 0xF | word >> 6 & 0xF0 | word << 3 & 0xF00 | word << 12 & 0xF000
    damage = BAD_SCORE if fourth & word >> 4 else SOUND
    move = nth_move(position, origin, choices, index)
    return move, nibbles & (1 << 4 * groups) - 1, man_bits + move_bits + 5 * groups, damage


@jit
def decode_chains(
    data: np.ndarray, at: int, stop: int, size: int, records: np.ndarray, games: np.ndarray
) -> tuple[int, int, int]:
    """Decode the chains of `data[:size]` that start in `at:stop`, for as long as whole ones fit in `records`.

    `games` gets, for each record, a hash of its game's first position and moves. A game is one chain, or several where
    positions were left out of it. Returns the number of records, the start of the first chain that was not decoded,
    and `SOUND` or that chain's key in `PROBLEMS`.
    """
    count, game_start, game, damage = 0, 0, EMPTY, SOUND
    while at < stop:
        position, damage = _stem_position(data, at) if at + STEM_BYTES <= size else (NO_MEN, CUT_OFF)
        if damage != SOUND:
            break
        fields = as_int(load_big_endian(data, at + 24))
        move, score = fields >> 48 & 0xFFFF, to_signed(fields >> 32 & 0xFFFF)
        result, ply, clock = to_signed(fields >> 30 & 3), fields >> 16 & MOST_PLY, fields & 0xFFFF
        followers = as_int(load_big_endian(data, at + 26)) & 0xFFFF
        if result < -1:
            damage = BAD_RESULT
        elif followers and move_index(position, move_choices(position, move_parts(move)[1]), move) < 0:
            damage = ILLEGAL_MOVE
        end = count + 1 + followers
        if damage != SOUND or end > len(records):
            break
        pack(records[count], position, score, move, ply, clock, result)
        if count and not continues_game(records[count - 1], records[count]):
            mark_game(games, game_start, count, game)
            game_start, game = count, EMPTY
        game, cursor = with_position(game, position, move), 8 * (at + STEM_BYTES)
        for index in range(count + 1, end):
            clock, playable = 0 if resets_clock(position, move) else clock + 1, can_be_played(position, move)
            position = play(position, move)
            if not playable or in_check(position, position.turn ^ 1):
                damage = ILLEGAL_MOVE
                break
            bits = load_big_endian(data, cursor >> 3) << np.uint64(cursor & 7)
            move, zigzag, used, damage = _follower(position, bits)
            cursor += used
            damage = CUT_OFF if cursor > 8 * size else damage
            if damage != SOUND:
                break
            score, ply, result, game = wrap_int16(to_signed(zigzag) - score), ply + 1, -result, with_move(game, move)
            pack(records[np.uint64(index)], position, score, move, ply, clock, result)
        if damage != SOUND:
            break
        count, at = end, cursor + 7 >> 3
    mark_game(games, game_start, count, game)
    return count, at, damage
