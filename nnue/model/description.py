"""A net, described once. The model, its quantization, the exact evaluator and the file layout all derive from this."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from nnue.features.feature_set import FeatureSet
from nnue.features.inputs import Inputs
from nnue.model.elementwise import LossDrawWin
from nnue.model.layout import Layout
from nnue.model.operations import Array, Dense, Operation, Transformer, divide_toward_zero, in_order
from nnue.model.tensors import Quantized

ACCUMULATOR_BIAS = "accumulator_bias"


def weight_name(features: FeatureSet) -> str:
    return f"{features.name}_weight"


def psqt_name(features: FeatureSet) -> str:
    return f"{features.name}_psqt"


@dataclass(frozen=True, eq=False)
class Description:
    name: str
    inputs: Inputs
    head: Operation
    """Gives the raw `positional` output, an integer. It starts with one dense layer on the transformer."""
    psqt_scale: float
    """0 for a net without a PSQT."""
    piece_values: tuple[int, ...]
    """What the PSQT starts from, pawn to queen, in the engine's internal units."""
    raw_per_unit: int
    """Raw outputs are this many times the engine's internal units."""
    divides_apart: bool
    """Whether the engine divides the two raw outputs before it adds them, or after."""
    eval_scale: float
    """The engine's units that a float output of 1 stands for."""
    layout: Layout | None = None
    """None for Stockfish's nets, whose files have their own format."""
    truncated: tuple[str, ...] = ()
    """The tensors that round toward zero."""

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

    @property
    def table_spans(self) -> dict[str, slice]:
        """For each tensor that has a row for each feature, those rows among all sets'."""
        spans = [rows for _, rows in self.inputs.spans]
        return dict(zip(self.weight_names + self.psqt_names, 2 * spans, strict=False))

    @property
    def upper_names(self) -> list[str]:
        """Every tensor of the head but the first layer's weights."""
        return [name for layer in self.layers for name in (layer.weight, layer.bias)][1:]

    @property
    def has_floats(self) -> bool:
        return any(node.is_float for node in self.operations)

    @property
    def outcome(self) -> LossDrawWin | None:
        return next((node for node in self.operations if isinstance(node, LossDrawWin)), None)

    @cached_property
    def tensors(self) -> dict[str, Quantized]:
        """From the inputs to the output."""
        width, scale, buckets = self.transformer.width, self.transformer.scale, self.inputs.buckets

        def table(features: FeatureSet, columns: int, axis: str, dtype: str, scale: float) -> Quantized:
            rows = features.shared_rows, features.used_rows
            return Quantized((features.rows, columns), ("row", axis), dtype, scale, *rows)

        sets = self.inputs.sets
        tensors = {weight_name(each): table(each, width, "column", each.weight_type, scale) for each in sets}
        tensors[ACCUMULATOR_BIAS] = Quantized((1, width), ("row", "column"), "int16", scale)
        if self.psqt_scale:
            tensors |= {psqt_name(each): table(each, buckets, "bucket", "int32", self.psqt_scale) for each in sets}
        for layer in self.layers:
            shape = buckets if layer.bucketed else 1, layer.outputs, layer.source.size
            axes, shared = ("bucket", "output", "input"), np.zeros(shape[0], np.int32) if layer.shared else None
            tensors[layer.weight] = Quantized(shape, axes, layer.weight_type, layer.weight_scale, shared)
            tensors[layer.bias] = Quantized(shape[:2], axes[:2], layer.bias_type, layer.bias_scale, shared)
        return {name: replace(spec, truncated=name in self.truncated) for name, spec in tensors.items()}

    def value(self, psqt: Array, positional: Array) -> Array:
        """The evaluation in the engine's internal units, from the two raw outputs."""
        if self.divides_apart:
            return divide_toward_zero(psqt, self.raw_per_unit) + divide_toward_zero(positional, self.raw_per_unit)
        return divide_toward_zero(psqt + positional, self.raw_per_unit)
