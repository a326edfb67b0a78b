"""Boards to feature indices on the CPU. `walk.cu` reads the same tables on a GPU."""

import numpy as np

from nnue.board.bits import ONE, bit_at, lowest_square
from nnue.board.position import Position, attacks, kings, men, occupied, pawns, piece_type
from nnue.board.record import unpack
from nnue.features.feature_set import NO_ROW
from nnue.features.inputs import Inputs, Tables
from nnue.jit import inline, jit, jit_bare
from nnue.threads import split

_FEWEST_BY_THREAD = 2048
_MOST, _STRIDE = 12, 13  # in a term of `Lookups`


@inline
def _append(rows: np.ndarray, count: int, row: int) -> int:
    if row == NO_ROW:
        return count
    rows[count] = row
    return count + 1


@inline
def _look_up(tables: Tables, table: int, position: Position, perspective: int) -> int:
    cell = 0
    for term in tables.count_terms[table]:
        count, squares = 0, occupied(position)
        while squares and term[_STRIDE]:
            square = lowest_square(squares)
            squares &= squares - ONE
            count += term[6 * (bit_at(position.black, square) ^ perspective) + piece_type(position, square) - 1]
        cell += min(count, term[_MOST]) * term[_STRIDE]
    return tables.count_values[table, cell]


@inline
def _add_pieces(rows: np.ndarray, count: int, position: Position, table: np.ndarray) -> int:
    squares = occupied(position)
    while squares:
        square = lowest_square(squares)
        squares &= squares - ONE
        count = _append(rows, count, table[bit_at(position.black, square), piece_type(position, square) - 1, square])
    return count


@inline
def _add_threats(
    rows: np.ndarray, count: int, position: Position, table: np.ndarray, perspective: int, view: int
) -> int:
    attackers = occupied(position)
    while attackers:
        origin = lowest_square(attackers)
        attackers &= attackers - ONE
        by_victim = table[bit_at(position.black, origin) ^ perspective, piece_type(position, origin) - 1, origin ^ view]
        victims = attacks(position, origin) & occupied(position)
        while victims:
            target = lowest_square(victims)
            victims &= victims - ONE
            enemy = bit_at(position.black, target) ^ perspective
            count = _append(rows, count, by_victim[enemy, piece_type(position, target) - 1, target ^ view])
    return count


@inline
def _add_pawn_pairs(
    rows: np.ndarray, count: int, position: Position, table: np.ndarray, perspective: int, view: int
) -> int:
    firsts = pawns(position)
    while firsts:
        first = lowest_square(firsts)
        firsts &= firsts - ONE
        by_second, seconds = table[bit_at(position.black, first) ^ perspective, first ^ view], firsts
        while seconds:
            second = lowest_square(seconds)
            seconds &= seconds - ONE
            count = _append(rows, count, by_second[bit_at(position.black, second) ^ perspective, second ^ view])
    return count


@jit_bare
def _walk(start: int, stop: int, records: np.ndarray, tables: Tables, indices: np.ndarray, bucket: np.ndarray) -> None:
    for at in range(start, stop):
        position = unpack(records[at])
        bucket[at] = _look_up(tables, 0, position, position.turn)
        for side in range(2):
            perspective = position.turn ^ side
            king = lowest_square(kings(position) & men(position, perspective))
            rows, count = indices[side, at], 0
            for each in range(1, len(tables.count_terms)):
                block = _look_up(tables, each, position, perspective)
                count = _add_pieces(rows, count, position, tables.pieces[block, perspective, king])
            for each in range(len(tables.threats)):
                view = tables.threat_views[each, perspective, king]
                count = _add_threats(rows, count, position, tables.threats[each], perspective, view)
            for each in range(len(tables.pawn_pairs)):
                view = tables.pawn_pair_views[each, perspective, king]
                count = _add_pawn_pairs(rows, count, position, tables.pawn_pairs[each], perspective, view)
            rows[count:] = NO_ROW


@jit
def _count_buckets(records: np.ndarray, tables: Tables, counts: np.ndarray) -> None:
    for record in records:
        position = unpack(record)
        counts[_look_up(tables, 0, position, position.turn)] += 1


def count_buckets(records: np.ndarray, inputs: Inputs) -> np.ndarray:
    counts = np.zeros(inputs.buckets, np.int64)
    _count_buckets(records, inputs.tables, counts)
    return counts


def walk(records: np.ndarray, inputs: Inputs, threads: int = 1) -> tuple[np.ndarray, np.ndarray]:
    """The features and buckets of records whose positions are sound.

    The former are int32 [2, positions, slots]: the side to move's, then the other's, padded at the end with -1.
    """
    count = len(records)
    indices, bucket = np.empty((2, count, inputs.slots), np.int32), np.empty(count, np.int64)
    split(_walk, count, min(threads, count // _FEWEST_BY_THREAD), records, inputs.tables, indices, bucket)
    return indices, bucket
