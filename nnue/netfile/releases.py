"""What a description doesn't say of each Stockfish net: its file's conventions, and its engine's narrow types."""

from typing import NamedTuple

from nnue.model.description import Description
from nnue.netfile.arithmetic import Narrowing

_FROM_14 = 0x7AF32F20
_INT16 = Narrowing(accumulator_bits=16)
_WITH_SKIP = Narrowing(accumulator_bits=16, rescale_bits=32)
_DOUBLED = Narrowing(accumulator_bits=15, rescale_bits=32)  # the engine doubles the transformer as it loads it
_VECTOR_STRIDES = {"SSSE3": 16, "AVX2": 32, "AVX-512": 64}


class Release(NamedTuple):
    version: int
    """The file's first word."""
    compressed: bool
    narrowing: Narrowing
    """What every build does."""
    saturating_builds: dict[str, int] = {}  # noqa: RUF012
    """Those without VNNI, and their `saturation_stride`."""


RELEASES = {
    "stockfish-12": Release(0x7AF32F16, False, _INT16),
    "stockfish-14": Release(_FROM_14, False, _INT16, {"SSSE3, AVX2 and AVX-512": 4}),
    "stockfish-14.1": Release(_FROM_14, False, _INT16, _VECTOR_STRIDES),
    "stockfish-15": Release(_FROM_14, False, _WITH_SKIP, _VECTOR_STRIDES),
    "stockfish-15.1": Release(_FROM_14, False, _WITH_SKIP, {"SSSE3 and AVX2": 4, "AVX-512": 64}),
    "stockfish-16": Release(_FROM_14, True, _WITH_SKIP),
    "stockfish-16.1": Release(_FROM_14, True, _WITH_SKIP),
    "stockfish-17": Release(_FROM_14, True, _DOUBLED),
    "stockfish-18": Release(_FROM_14, True, _WITH_SKIP),
    "stockfish-19": Release(0x6A448AFA, True, _INT16),
    "stockfish-small": Release(_FROM_14, True, _DOUBLED),
}
_CUSTOM = Release(0, False, Narrowing(accumulator_bits=16, value_bits=32))


def release_of(description: Description) -> Release:
    """For a custom net, the arithmetic that its page and its C evaluator state."""
    return _CUSTOM if description.layout else RELEASES[description.name]
