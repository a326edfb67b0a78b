"""How one tensor of a net is stored: declared once, for clipping, rounding, export and import."""

from dataclasses import dataclass
from math import inf, prod
from typing import NamedTuple

import numpy as np

from nnue.errors import UserError
from nnue.features.feature_set import NO_ROW
from nnue.model.operations import FLOAT, Array

_FLOAT_MARGIN = 2**10  # int32's limits aren't floats: keep a few float32 steps inside them
_TIE_MARGIN = 2**-8  # in integer units: float32's error in the largest int16


class Parts(NamedTuple):
    """The float32 arrays that add up to a tensor. `shared` may have no rows."""

    own: np.ndarray
    shared: np.ndarray


def require_fit(name: str, values: Array, dtype: str) -> None:
    limits = np.finfo(dtype) if dtype == FLOAT else np.iinfo(dtype)
    low, high, least, most = (float(each) for each in (limits.min, limits.max, values.min(), values.max()))
    if not low <= least <= most <= high:
        outside = int((~((values >= low) & (values < high + 1))).sum())
        raise UserError(
            f"{name} can't be stored: {outside} of its values don't fit {dtype} "
            f"({low:.10g} to {high:.10g}); they run from {least:.10g} to {most:.10g}"
        )


@dataclass(frozen=True, eq=False)
class Quantized:
    """In training it is a float matrix whose rows are its first axis."""

    shape: tuple[int, ...]
    axes: tuple[str, ...]
    dtype: str
    scale: float
    """stored = float * scale, rounded for an integer type"""
    shared_rows: np.ndarray | None = None
    """For each row, the row of a shared part that training adds to it, or `NO_ROW`."""
    used_rows: np.ndarray | None = None
    """Which rows a position can reach, if not all."""
    truncated: bool = False
    """Whether it rounds toward zero, and not to the nearest."""

    @property
    def matrix_shape(self) -> tuple[int, int]:
        return self.shape[0], prod(self.shape[1:])

    @property
    def shared_shape(self) -> tuple[int, ...]:
        return int(NO_ROW if self.shared_rows is None else self.shared_rows.max()) + 1, *self.shape[1:]

    def limits(self, clip: float = inf) -> tuple[float, float]:
        """The floats that round into the type's range: all of it, unless `clip` is less."""
        if self.dtype == FLOAT:
            return -clip, clip
        limits, margin = np.iinfo(self.dtype), _FLOAT_MARGIN * (self.dtype == "int32")
        return max((limits.min + margin) / self.scale, -clip), min((limits.max - margin) / self.scale, clip)

    def merged(self, parts: Parts) -> np.ndarray:
        if not len(parts.shared):
            return parts.own
        return parts.own + np.concatenate([parts.shared, np.zeros_like(parts.shared[:1])])[self.shared_rows]

    def quantize(self, floats: np.ndarray, scale: float) -> np.ndarray:
        """As bullet and C round: in float64, with halves away from zero."""
        scaled = floats.astype(np.float64) * scale
        return np.trunc(scaled if self.truncated else scaled + np.copysign(0.5, scaled))

    def stored(self, name: str, parts: Parts) -> np.ndarray:
        values = self.merged(parts) if self.dtype == FLOAT else self.quantize(self.merged(parts), self.scale)
        require_fit(name, values, self.dtype)
        return values.astype(self.dtype)

    def floats(self, stored: np.ndarray, known: Parts | None, split: bool) -> Parts:
        """Floats that round to `stored`, near the `known` ones if there are any. Unless `split`, they are merged.

        None lies at a tie, so the result is the same whatever precision and rule for halves an engine rounds with.
        """
        middle = stored.astype(np.float32)
        if self.truncated and self.dtype != FLOAT:
            middle += np.sign(middle) / 2
        own, shared = known or Parts(middle / np.float32(self.scale), np.zeros((0, *self.shape[1:]), np.float32))
        if not split:
            own, shared = self.merged(Parts(own, shared)), shared[:0]
        if known and self.dtype != FLOAT:
            error = self.merged(Parts(own, shared)) * np.float32(self.scale) - middle
            reach = np.float32(0.5 - _TIE_MARGIN) + np.float32(0.5) * (self.truncated and stored == 0)
            own = own + (error.clip(-reach, reach) - error) / np.float32(self.scale)
        return Parts(own, shared if len(shared) or not split else np.zeros(self.shared_shape, np.float32))
