"""Stockfish's nets, as descriptions."""

from functools import cache

from nnue.errors import UserError, suggestion
from nnue.features.stockfish import stockfish_inputs
from nnue.model.description import Description
from nnue.model.operations import Clipped, Concatenation, Dense, Operation, Rescaled, Slice, Squared, Sum, Transformer

_ONE = 127  # the integer that stands for an activation of 1
_DENSE_SCALE = 64
_RAW_SCALE = 9600  # the raw output that stands for 1: 600 internal units
_PIECE_VALUES = (208, 781, 825, 1276, 2538)

# name: the accumulator's width, and whether the engine divides the two raw outputs apart
_PRESETS = {
    "stockfish-15.1": (1024, False),
    "stockfish-16": (1536, False),
    "stockfish-17": (3072, True),
    "stockfish-small": (128, True),
}
PRESET_NAMES = tuple(_PRESETS)


def _head(width: int) -> Operation:
    """width -> 16 -> 32 -> 1. The first layer's last output skips the others."""
    transformer = Transformer(width, scale=_ONE, ceiling=_ONE, pairwise=True, shift=7)
    first = Dense(transformer, "dense0", 16, _DENSE_SCALE, _DENSE_SCALE * _ONE, shared=True)
    hidden, skip = Slice(first, 0, 15), Slice(first, 15, 16)
    second = Dense(
        Concatenation(Squared(hidden, 6), Clipped(hidden, 6)), "dense1", 32, _DENSE_SCALE, _DENSE_SCALE * _ONE
    )
    output = Dense(Clipped(second, 6), "dense2", 1, _RAW_SCALE / _ONE, _RAW_SCALE)
    return Sum(output, Rescaled(skip, _RAW_SCALE, _DENSE_SCALE * _ONE))


def check_preset(name: str) -> None:
    if name not in _PRESETS:
        raise UserError(f"model.net: there is no net called {name!r}; {suggestion(name, _PRESETS)}")


@cache
def preset(name: str) -> Description:
    check_preset(name)
    width, divides_apart = _PRESETS[name]
    return Description(name, stockfish_inputs(), _head(width), _RAW_SCALE, _PIECE_VALUES, 16, divides_apart)
