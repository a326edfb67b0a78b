"""The tuned forward pass, on a net's integers."""

from types import ModuleType
from typing import NamedTuple

import torch
from torch import Tensor

from nnue.features.batch import Expander, Features
from nnue.kernels.cuda.launch import round_up
from nnue.kernels.shapes import NO_PRODUCT, PAIRS, SQUARE, Activation, Buckets
from nnue.model.columns import Columns
from nnue.model.cuda_head import fits_one_kernel
from nnue.model.description import ACCUMULATOR_BIAS
from nnue.training.loss import Loss
from nnue.training.steps.streams import SideStream
from nnue.training.steps.upper_layers import AutogradUpperLayers, CpuUpperLayers, FusedUpperLayers, UpperResult

_ROW_ALIGNMENT = 64  # elements: a sample's gradient starts on a cache line
_PRODUCTS = {"none": NO_PRODUCT, "square": SQUARE, "pairs": PAIRS}


class Forwarded(NamedTuple):
    clamped: Tensor  # [2 * positions, width]
    first_weight: Tensor  # [buckets, outputs, inputs]
    upper: UpperResult
    gradient: Tensor  # [2 * positions, width + PSQT columns]; so far only the latter are written


class Forward:
    """`kernels` is `nnue.kernels.cuda` or `nnue.kernels.cpu`."""

    def __init__(
        self, columns: Columns, integers: dict[str, Tensor], loss: Loss, expand: Expander, kernels: ModuleType
    ) -> None:
        description, transformer = columns.own, columns.own.transformer
        self.columns = columns
        self.description = description
        self.kernels = kernels
        self.integers = integers
        """Writing to these changes the net."""
        self.activation = Activation(transformer.ceiling, _PRODUCTS[transformer.product], transformer.shift)
        self.gradient_type = kernels.gradient_type(expand.device)
        self.psqt_start = round_up(transformer.width, 8)
        """Among the gradient's columns."""
        self.side_stream = SideStream(expand.device)
        self._table = self._join(description.weight_names, torch.int16)
        self._psqt_table = self._join(description.psqt_names, torch.int32) if description.psqt_names else None
        on_the_card = FusedUpperLayers if fits_one_kernel(description) else AutogradUpperLayers
        self.upper_layers = (on_the_card if expand.use_cuda else CpuUpperLayers)(description, loss, self.integers)

    def __call__(self, features: Features, targets: Tensor, buckets: Buckets | None = None) -> Forwarded:
        kernels, indices, psqt_table = self.kernels, features.indices.flatten(0, 1), self._psqt_table
        buckets = buckets or kernels.group_by_bucket(features.bucket, self.description.inputs.buckets)
        with self.side_stream.fork():
            psqt_sums = None if psqt_table is None else kernels.sum_rows(psqt_table, indices, None, None, True)
        clamped = kernels.accumulate(self._table, indices, self.integers[ACCUMULATOR_BIAS][0], self.activation.ceiling)
        first_weight = self.integers[self.description.layers[0].weight]
        first_weight = first_weight.expand(self.description.inputs.buckets, -1, -1).contiguous()
        products = kernels.first_layer_forward(clamped, first_weight, buckets, self.activation)
        self.side_stream.join()
        self.columns.add_up(products)

        # The PSQT's gradient rides along as extra columns, so that one backward pass serves both tables.
        columns = self.psqt_start + (0 if psqt_table is None else round_up(psqt_table.shape[1], 8))
        padded = kernels.empty(len(indices), round_up(columns, _ROW_ALIGNMENT), self.gradient_type, clamped.device)
        upper = self.upper_layers(products, psqt_sums, targets, buckets, padded[:, self.psqt_start : columns])
        return Forwarded(clamped, first_weight, upper, padded[:, :columns])

    def _join(self, names: list[str], dtype: torch.dtype) -> Tensor:
        """The sets' tensors as one table, of which each then is a part."""
        table, spans = torch.cat([self.integers[name].to(dtype) for name in names]), self.description.inputs.spans
        self.integers |= {name: table[rows] for name, (_, rows) in zip(names, spans, strict=True)}
        return table
