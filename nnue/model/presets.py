"""Stockfish's nets, as descriptions."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

from nnue.errors import UserError, suggestion
from nnue.features.stockfish import stockfish_inputs
from nnue.model.description import Description
from nnue.model.elementwise import Clipped, Rescaled, Squared, Sum
from nnue.model.operations import Concatenation, Dense, Operation, Slice, Transformer

_RAW_SCALE = 9600  # the raw output that stands for 1
_RAW_PER_UNIT = 16
PIECE_VALUES = (208, 781, 825, 1276, 2538)


def _hidden(source: Operation, name: str, outputs: int, shared: bool = False) -> Dense:
    """Up to 18, an activation of 1 is 127 and a weight of 1 is 64."""
    return Dense(source, name, outputs, 64, 64 * 127, shared)


def _upper(activations: Operation) -> Operation:
    return Dense(Clipped(_hidden(activations, "dense1", 32), 6), "dense2", 1, _RAW_SCALE / 127, _RAW_SCALE)


def _both(source: Operation, shift: int) -> Operation:
    return Concatenation(Squared(source, 2 * shift + 7), Clipped(source, shift))


def _plain_head(first: Dense) -> Operation:
    return _upper(Clipped(first, 6))


def _skip_head(first: Dense, activation: Callable[[Operation, int], Operation] = Clipped) -> Operation:
    """The first layer's last output goes straight to the result."""
    return Sum(_upper(activation(Slice(first, 0, 15), 6)), Rescaled(Slice(first, 15, 16), _RAW_SCALE, 64 * 127))


def _squared_head(first: Dense) -> Operation:
    return _skip_head(first, _both)


def _dense_head(first: Dense) -> Operation:
    """The output sees both hidden layers, and the difference of the first one's last two outputs."""
    lower = _both(first, 7)
    upper = _both(Dense(lower, "dense1", 32, 64, 64 * 128), 6)
    output = Dense(Concatenation(lower, upper), "dense2", 1, 128, 128 * 128)
    skip = Sum(Slice(first, 30, 31), Rescaled(Slice(first, 31, 32), -1, 1))
    return Rescaled(Sum(output, skip), _RAW_SCALE, 128 * 128)


def _clipped(width: int, outputs: int, shared: bool = True) -> Dense:
    return _hidden(Transformer(width, scale=127, ceiling=127, product="none", shift=0), "dense0", outputs, shared)


def _paired(width: int, ceiling: int = 127, shift: int = 7) -> Dense:
    return _hidden(Transformer(width, ceiling, ceiling, product="pairs", shift=shift), "dense0", 16, shared=True)


class Preset(NamedTuple):
    sets: tuple[str, ...]
    first: Dense
    head: Callable[[Dense], Operation]
    divides_apart: bool = False
    buckets: int = 8  # a net with one has no PSQT either


_MIRRORED = ("halfka_v2_hm",)
_FIRST_OF_19 = Dense(Transformer(1024, 256, 255, product="pairs", shift=9), "dense0", 32, 128, 128 * 128, shared=True)
PRESETS = {
    "stockfish-12": Preset(("halfkp",), _clipped(256, 32, shared=False), _plain_head, buckets=1),
    "stockfish-14": Preset(("halfka_v2",), _clipped(512, 16), _plain_head),
    "stockfish-14.1": Preset(_MIRRORED, _clipped(1024, 8), _plain_head),
    "stockfish-15": Preset(_MIRRORED, _paired(1024), _skip_head),
    "stockfish-15.1": Preset(_MIRRORED, _paired(1024), _squared_head),
    "stockfish-16": Preset(_MIRRORED, _paired(1536), _squared_head),
    "stockfish-16.1": Preset(_MIRRORED, _paired(2560), _squared_head),
    "stockfish-17": Preset(_MIRRORED, _paired(3072), _squared_head, divides_apart=True),
    "stockfish-18": Preset(("threats18", *_MIRRORED), _paired(1024, 255, 9), _squared_head, divides_apart=True),
    "stockfish-19": Preset(("threats19", "pawn_pairs", *_MIRRORED), _FIRST_OF_19, _dense_head, divides_apart=True),
    "stockfish-small": Preset(_MIRRORED, _paired(128), _squared_head, divides_apart=True),
}
_SAME_NET = {"stockfish-13": "stockfish-12", "stockfish-17.1": "stockfish-17"}


def preset_name(name: str, key: str = "model.net") -> str:
    """The preset for a name, or for a release as in `15.1`. 13 has the net of 12, and 17.1 that of 17."""
    full = "stockfish-" + name.strip().lower().removeprefix("stockfish-")
    if full not in PRESETS and full not in _SAME_NET:
        raise UserError(f"{key}: there is no net called {name!r}; {suggestion(full, PRESETS)}")
    return _SAME_NET.get(full, full)


@cache
def preset(name: str) -> Description:
    sets, first, head, divides_apart, buckets = PRESETS[preset_name(name)]
    inputs, psqt_scale = stockfish_inputs(sets, buckets), _RAW_SCALE if buckets > 1 else 0
    units = _RAW_PER_UNIT, divides_apart, _RAW_SCALE / _RAW_PER_UNIT
    return Description(preset_name(name), inputs, head(first), psqt_scale, PIECE_VALUES, *units)
