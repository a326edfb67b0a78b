"""Seeded orders that need no table, and don't depend on a library's random numbers."""

import hashlib

import numpy as np

from nnue.board.bits import ONE, leading_zeros, mix
from nnue.jit import inline, jit

_ROUNDS = 4
_GROUP = 256


def derive_key(*parts: object) -> int:
    """A 64-bit key for one use of a seed."""
    return int.from_bytes(hashlib.blake2b(" ".join(map(str, parts)).encode(), digest_size=8).digest(), "little")


@inline
def _scramble(value: np.uint64, bits: int, key: np.uint64) -> np.uint64:
    """A permutation of the numbers of so many bits: each step can be undone."""
    mask, half = (ONE << np.uint64(bits)) - ONE, np.uint64((bits + 1) // 2)
    for turn in range(_ROUNDS):
        secret = mix(key + np.uint64(turn))
        value = value * (secret | ONE) + (secret >> np.uint64(32)) & mask
        value ^= value >> half
    return value


@jit
def gather_shuffled(start: int, stop: int, source: np.ndarray, key: np.uint64, first: int, target: np.ndarray) -> None:
    """Fill `target[start:stop]`, where `target` is the part from `first` on of `source` in the order `key` gives."""
    size = np.uint64(len(source))
    bits = max(64 - leading_zeros(size - ONE), 4)
    places = np.empty(_GROUP, np.uint64)
    for group in range(start, stop, _GROUP):
        count = min(_GROUP, stop - group)
        for index in range(count):
            place = _scramble(np.uint64(first + group + index), bits, key)
            while place >= size:
                place = _scramble(place, bits, key)
            places[index] = place
        for index in range(count):  # a loop of its own, so that many cache misses are under way at once
            target[np.uint64(group + index)] = source[places[index]]


def shuffled_range(count: int, key: int) -> np.ndarray:
    order = np.empty(count, np.int64)
    gather_shuffled(0, count, np.arange(count, dtype=np.int64), np.uint64(key), 0, order)
    return order
