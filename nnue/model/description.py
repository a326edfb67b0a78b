"""A net, described once. The model, its quantization, the exact evaluator and the file layout all derive from this."""

from dataclasses import dataclass
from functools import cached_property
from math import prod

import numpy as np

from nnue.features.feature_set import FeatureSet
from nnue.features.inputs import Inputs
from nnue.model.operations import Array, Dense, Operation, Transformer, divide_toward_zero, in_order

ACCUMULATOR_BIAS = "accumulator_bias"


def weight_name(features: FeatureSet) -> str:
    return f"{features.name}_weight"


def psqt_name(features: FeatureSet) -> str:
    return f"{features.name}_psqt"


@dataclass(frozen=True, eq=False)
class Quantized:
    """One tensor of a net. In training it is a float matrix whose rows are its first axis."""

    shape: tuple[int, ...]
    dtype: str
    scale: float
    """integer = round(float * scale)"""
    shared_rows: np.ndarray | None = None
    """For each row, the row of a shared part that training adds to it, or `NO_ROW`."""
    used_rows: np.ndarray | None = None
    """Which rows a position can reach, if not all."""

    @property
    def matrix_shape(self) -> tuple[int, int]:
        return self.shape[0], prod(self.shape[1:])


@dataclass(frozen=True, eq=False)
class Description:
    name: str
    inputs: Inputs
    head: Operation
    """Gives the raw `positional` output. It starts with one dense layer on the transformer."""
    psqt_scale: float
    """0 for a net without a PSQT."""
    piece_values: tuple[int, ...]
    """What the PSQT starts from, pawn to queen, in the engine's internal units."""
    raw_per_unit: int
    """Raw outputs are this many times the engine's internal units."""
    divides_apart: bool
    """Whether the engine divides the two raw outputs before it adds them, or after."""

    @cached_property
    def operations(self) -> list[Operation]:
        return in_order(self.head)

    @property
    def transformer(self) -> Transformer:
        return next(node for node in self.operations if isinstance(node, Transformer))

    @property
    def layers(self) -> list[Dense]:
        return [node for node in self.operations if isinstance(node, Dense)]

    @property
    def weight_names(self) -> list[str]:
        """The tensors that, one after the other, form the transformer's table."""
        return [weight_name(features) for features in self.inputs.sets]

    @property
    def psqt_names(self) -> list[str]:
        return [psqt_name(features) for features in self.inputs.sets if self.psqt_scale]

    @cached_property
    def tensors(self) -> dict[str, Quantized]:
        width, scale, buckets = self.transformer.width, self.transformer.scale, self.inputs.buckets
        tensors = {ACCUMULATOR_BIAS: Quantized((1, width), "int16", scale)}
        for features in self.inputs.sets:
            rows = features.shared_rows, features.used_rows
            tensors[weight_name(features)] = Quantized((features.rows, width), features.weight_type, scale, *rows)
            if self.psqt_scale:
                tensors[psqt_name(features)] = Quantized((features.rows, buckets), "int32", self.psqt_scale, *rows)
        for layer in self.layers:
            shared = np.zeros(buckets, np.int32) if layer.shared else None
            shape = buckets, layer.outputs, layer.source.size
            tensors[layer.weight] = Quantized(shape, "int8", layer.weight_scale, shared)
            tensors[layer.bias] = Quantized(shape[:2], "int32", layer.bias_scale, shared)
        return tensors

    def value(self, psqt: Array, positional: Array) -> Array:
        """The evaluation in the engine's internal units, from the two raw outputs."""
        if self.divides_apart:
            return divide_toward_zero(psqt, self.raw_per_unit) + divide_toward_zero(positional, self.raw_per_unit)
        return divide_toward_zero(psqt + positional, self.raw_per_unit)
