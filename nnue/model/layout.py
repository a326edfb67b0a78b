"""A net's file as an ordered list of tensors. `netfile/custom.py` reads and writes it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from math import prod
from typing import NamedTuple

import numpy as np

from nnue.model.operations import FLOAT
from nnue.model.tensors import Quantized

_BULLET_ALIGNMENT, _BULLET_FILLER = 64, b"bullet".hex()
_COLUMN_MAJOR = (2, 0, 1)  # input, bucket, output


@dataclass(frozen=True, eq=False)
class Field:
    tensor: str
    part: str
    """`merged` for the tensor, or one of the two that training adds up to it: `own` and `shared`."""
    dtype: str
    scale: float
    """stored = float * scale"""
    axes: tuple[int, ...]
    """The tensor's axes in the file's order, the slowest first."""
    align: int = 1
    """It starts at a multiple of this many bytes."""


class Placed(NamedTuple):
    field: Field
    offset: int
    shape: tuple[int, ...]  # in the file's order

    @property
    def end(self) -> int:
        return self.offset + prod(self.shape) * np.dtype(self.field.dtype).itemsize


@dataclass(frozen=True, eq=False)
class Layout:
    fields: tuple[Field, ...]
    header: str = ""  # in hexadecimal, as `filler`
    align: int = 1
    """The file's size is a multiple of this."""
    filler: str = "00"
    """Repeated wherever there is padding."""

    def places(self, tensors: Mapping[str, Quantized]) -> list[Placed]:
        places, offset = [], len(self.header) // 2
        for field in self.fields:
            spec = tensors[field.tensor]
            shape = spec.shared_shape if field.part == "shared" else spec.shape
            places.append(Placed(field, offset + -offset % field.align, tuple(shape[axis] for axis in field.axes)))
            offset = places[-1].end
        return places

    def size(self, tensors: Mapping[str, Quantized]) -> int:
        end = self.places(tensors)[-1].end
        return end + -end % self.align


def quantised(tensors: Mapping[str, Quantized]) -> Layout:
    """bullet's `quantised.bin`, as its examples save it: each tensor as the net computes with it."""
    fields = [
        Field(name, "merged", spec.dtype, spec.scale, tuple(range(len(spec.shape)))) for name, spec in tensors.items()
    ]
    return Layout(tuple(fields), align=_BULLET_ALIGNMENT, filler=_BULLET_FILLER)


def raw(tensors: Mapping[str, Quantized]) -> Layout:
    """bullet's `raw.bin`: column-major floats. A factorizer precedes its table, and a layer's shared part follows."""

    def fields() -> Iterator[Field]:
        for name, spec in tensors.items():
            parts = ["shared", "own"] if spec.axes[0] == "row" else ["own", "shared"]
            for part in parts if spec.shared_shape[0] else ["merged"]:
                yield Field(name, part, FLOAT, 1, _COLUMN_MAJOR if len(spec.shape) == 3 else (0, 1))

    return Layout(tuple(fields()))


READY_LAYOUTS = {"quantised": quantised, "raw": raw}
