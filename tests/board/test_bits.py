import numba
import numpy as np

from nnue.board.bits import deposit, deposit_bit_by_bit, extract, extract_bit_by_bit, nth_square, nth_square_by_counting


def test_both_ways_to_the_nth_square():
    ways = numba.njit(lambda bits, n: nth_square(bits, n)), numba.njit(nth_square_by_counting)
    words = np.random.default_rng(0).integers(2**64, size=(2, 100), dtype=np.uint64)
    for bits in [np.uint64(2**64 - 1), np.uint64(2**63), *words[0], *words[0] & words[1]]:
        squares = [square for square in range(64) if int(bits) >> square & 1]
        assert all([way(bits, n) for n in range(len(squares))] == squares for way in ways)


def test_deposit_and_extract_with_and_without_their_instructions():
    compiled = numba.njit(lambda bits, mask: (deposit(bits, mask), extract(bits, mask)))
    portable = numba.njit(deposit_bit_by_bit), numba.njit(extract_bit_by_bit)
    for bits, mask in np.random.default_rng(0).integers(2**64, size=(200, 2), dtype=np.uint64):
        places = [place for place in range(64) if int(mask) >> place & 1]
        placed = sum((int(bits) >> n & 1) << place for n, place in enumerate(places))
        packed = sum((int(bits) >> place & 1) << n for n, place in enumerate(places))
        assert compiled(bits, mask) == tuple(each(bits, mask) for each in portable) == (placed, packed)
