"""Signed LEB128: seven bits a byte, lowest first, with the top bit set on every byte of a number but its last."""

import numpy as np

from nnue.board.bits import as_int
from nnue.jit import jit

MOST_BYTES = 5  # for 32 bits


@jit
def _encode(values: np.ndarray, data: np.ndarray) -> int:
    size = 0
    for index in range(len(values)):
        value = as_int(values[index])
        while not -64 <= value < 64:
            data[size] = value & 127 | 128
            value, size = value >> 7, size + 1
        data[size] = value & 127
        size += 1
    return size


@jit
def _decode(data: np.ndarray, values: np.ndarray) -> tuple[int, bool]:
    at = 0
    for index in range(len(values)):
        value, bits, byte = 0, 0, 128
        while byte >= 128:
            if at == len(data) or bits == 7 * MOST_BYTES:
                return at, False
            byte = as_int(data[at])
            value, bits, at = value | (byte & 127) << bits, bits + 7, at + 1
        value = value << 64 - bits >> 64 - bits
        values[index] = value
        if values[index] != value:
            return at - bits // 7, False
    return at, True


def encode(values: np.ndarray) -> np.ndarray:
    """The shortest form, as uint8."""
    data = np.empty(values.size * (8 * values.itemsize // 7 + 1), np.uint8)
    return data[: _encode(values.ravel(), data)]


def decode(data: np.ndarray, values: np.ndarray) -> tuple[int, bool]:
    """Fill `values` from the start of `data`. Returns the bytes used and True, or where it went wrong and False."""
    return _decode(data, values.reshape(-1))
