"""Bit operations for compiled code.

Bitboards are uint64 and all else is int64. Numba turns a mix of the two into int64 or float, so the constants that
meet a bitboard are uint64 too.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core.cgutils import get_or_insert_function
from numba.extending import intrinsic

from nnue.jit import inline

Bitboard = np.uint64
EMPTY = np.uint64(0)
ONE = np.uint64(1)
as_int: Callable[[Any], int] = np.int64  # type: ignore[assignment]

_SLOW_PDEP = ("bdver4", "znver1", "znver2")  # microcoded there
_EACH_BYTE = np.uint64(0x0101010101010101)
_NTH_IN_BYTE = np.array(
    [([bit for bit in range(8) if byte >> bit & 1] + [0] * 8)[:8] for byte in range(256)], dtype=np.uint8
)


def _counter(emit: Callable[[Any, Any], Any]) -> Callable[[Any], int]:
    """A one-instruction function from uint64 to int64."""

    def typed(context: Any, bits: Any) -> Any:
        return types.int64(types.uint64), lambda _context, builder, _signature, values: emit(builder, values[0])

    return intrinsic(typed)


_DEFINED_AT_ZERO = ir.Constant(ir.IntType(1), 0)
popcount = _counter(lambda builder, bits: builder.ctpop(bits))
lowest_square = _counter(lambda builder, bits: builder.cttz(bits, _DEFINED_AT_ZERO))
leading_zeros = _counter(lambda builder, bits: builder.ctlz(bits, _DEFINED_AT_ZERO))


@intrinsic
def load_word(context: Any, data: Any, offset: Any) -> Any:
    """The eight bytes of `data` from `offset` on, as one unaligned read. The caller sees to it that they exist."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        start = context.make_array(signature.args[0])(context, builder, values[0]).data
        return builder.load(builder.bitcast(builder.gep(start, [values[1]]), ir.IntType(64).as_pointer()), align=1)

    return types.uint64(data, types.int64), emit


@intrinsic
def swap_bytes(context: Any, bits: Any) -> Any:
    """For a bitboard, that flips the ranks."""
    return types.uint64(types.uint64), lambda _context, builder, _signature, values: builder.bswap(values[0])


@inline
def load_big_endian(data: np.ndarray, offset: int) -> np.uint64:
    return swap_bytes(load_word(data, offset))


@inline
def store(data: np.ndarray, offset: int, value: int, size: int) -> None:
    """Little-endian."""
    for byte in range(size):
        data[offset + byte] = value >> 8 * byte & 255


@inline
def bit(square: int) -> Bitboard:
    return ONE << np.uint64(square & 63)


@inline
def bit_at(bits: Bitboard, square: int) -> int:
    """1 if `square` is in `bits`, else 0."""
    return as_int(bits >> np.uint64(square & 63) & ONE)


@inline
def only_if(condition: int, bits: Bitboard) -> Bitboard:
    """`bits` if `condition` is 1 and nothing if it is 0, without a branch."""
    return bits & (EMPTY - np.uint64(condition))


@inline
def count_below(bits: Bitboard, square: int) -> int:
    return popcount(bits & (bit(square) - ONE))


def _has_fast_bmi2(context: Any) -> bool:
    """`pdep` and `pext` abort on a CPU without them."""
    _, cpu, features = context.codegen().magic_tuple()
    return "+bmi2" in features and cpu not in _SLOW_PDEP


def _call_bmi2(builder: Any, name: str, *values: Any) -> Any:
    word = ir.IntType(64)
    kind = ir.FunctionType(word, [word, word])
    return builder.call(get_or_insert_function(builder.module, kind, f"llvm.x86.bmi.{name}.64"), values)


def _bmi2(name: str, portable: Callable[[Bitboard, Bitboard], Bitboard]) -> Callable[[Bitboard, Bitboard], Bitboard]:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        if _has_fast_bmi2(context):
            return _call_bmi2(builder, name, *values)
        return context.compile_internal(builder, portable, signature, values)

    return intrinsic(lambda context, bits, mask: (types.uint64(types.uint64, types.uint64), emit))


def deposit_bit_by_bit(bits: Bitboard, mask: Bitboard) -> Bitboard:
    """The lowest of `bits`, one after the other, to the places in `mask`."""
    placed = EMPTY
    while mask:
        placed |= mask & (EMPTY - mask) & (EMPTY - (bits & ONE))
        bits, mask = bits >> ONE, mask & mask - ONE
    return placed


def extract_bit_by_bit(bits: Bitboard, mask: Bitboard) -> Bitboard:
    """The reverse."""
    packed, place = EMPTY, ONE
    while mask:
        packed |= place if bits & mask & (EMPTY - mask) else EMPTY
        place, mask = place << ONE, mask & mask - ONE
    return packed


deposit, extract = _bmi2("pdep", deposit_bit_by_bit), _bmi2("pext", extract_bit_by_bit)


@intrinsic
def nth_square(context: Any, bits: Any, n: Any) -> Any:
    """The square that has `n` of `bits` below it."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        if not _has_fast_bmi2(context):
            return context.compile_internal(builder, nth_square_by_counting, signature, values)
        word = ir.IntType(64)
        nth_bit = builder.shl(word(1), builder.and_(values[1], word(63)))
        return builder.and_(builder.cttz(_call_bmi2(builder, "pdep", nth_bit, values[0]), _DEFINED_AT_ZERO), word(63))

    return types.int64(types.uint64, types.int64), emit


def nth_square_by_counting(bits: Bitboard, n: int) -> int:
    counts = bits - (bits >> ONE & _EACH_BYTE * np.uint64(0x55))
    counts = (counts & _EACH_BYTE * np.uint64(0x33)) + (counts >> np.uint64(2) & _EACH_BYTE * np.uint64(0x33))
    totals = (counts + (counts >> np.uint64(4)) & _EACH_BYTE * np.uint64(0x0F)) * _EACH_BYTE  # running, by rank
    signs = _EACH_BYTE * np.uint64(0x80)
    start = np.uint64(8 * popcount(((np.uint64(n) * _EACH_BYTE | signs) - totals) & signs) & 56)
    left = np.uint64(n) - (totals << np.uint64(8) >> start)
    return as_int(start + _NTH_IN_BYTE[bits >> start & np.uint64(255), left & np.uint64(7)])


@inline
def mix(key: np.uint64) -> np.uint64:
    """A hash in which every bit depends on every bit of `key`, with SplitMix64's constants."""
    key = (key ^ key >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    key = (key ^ key >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return key ^ key >> np.uint64(31)
