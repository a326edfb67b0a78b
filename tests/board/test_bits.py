import numba
import numpy as np

from nnue.board.bits import nth_square, nth_square_by_counting


def test_both_ways_to_the_nth_square():
    ways = numba.njit(lambda bits, n: nth_square(bits, n)), numba.njit(nth_square_by_counting)
    words = np.random.default_rng(0).integers(2**64, size=(2, 100), dtype=np.uint64)
    for bits in [np.uint64(2**64 - 1), np.uint64(2**63), *words[0], *words[0] & words[1]]:
        squares = [square for square in range(64) if int(bits) >> square & 1]
        assert all([way(bits, n) for n in range(len(squares))] == squares for way in ways)
