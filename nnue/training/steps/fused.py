"""The tuned step. It reads an integer copy of the net, as the engine does, and the update rewrites that copy."""

from collections.abc import Callable
from functools import partial
from types import ModuleType
from typing import Any, NamedTuple

import torch
from torch import Tensor

from nnue.features.batch import Expander, Features
from nnue.kernels.cuda.launch import round_up
from nnue.kernels.shapes import NO_PRODUCT, PAIRS, SQUARE, Activation, Buckets, RowSums
from nnue.model.cuda_head import fits_one_kernel
from nnue.model.description import ACCUMULATOR_BIAS
from nnue.model.network import Network, RawOutputs
from nnue.training.loss import Loss
from nnue.training.optimizer import Optimizer
from nnue.training.steps.base import Step
from nnue.training.steps.streams import SideStream
from nnue.training.steps.upper_layers import AutogradUpperLayers, FusedUpperLayers, UpperResult

_ROW_ALIGNMENT = 64  # elements: a sample's gradient starts on a cache line
_PRODUCTS = {"none": NO_PRODUCT, "square": SQUARE, "pairs": PAIRS}


class _Prepared(NamedTuple):
    """What depends on a batch alone, and so can be made while the step before it runs."""

    features: Features
    buckets: Buckets
    entries: object  # for the kernels' `sum_by_row`


class _Forward(NamedTuple):
    clamped: Tensor  # [2 * positions, width]
    first_weight: Tensor  # [buckets, outputs, inputs]
    upper: UpperResult
    gradient: Tensor  # [2 * positions, width + PSQT columns]; so far only the latter are written


class _Gradients(NamedTuple):
    loss: Tensor
    small: dict[str, RowSums | Tensor]
    large: dict[str, RowSums | Tensor]  # the transformer's weights
    in_use: object  # by the side stream, until it is joined


class FusedStep(Step):
    """Made after the network has its weights and its device. `kernels` is `nnue.kernels.cuda` or `nnue.kernels.cpu`."""

    def __init__(
        self, network: Network, optimizer: Optimizer, loss: Loss, expand: Expander, kernels: ModuleType
    ) -> None:
        super().__init__(network, optimizer, loss, expand)
        description, device = network.description, expand.device
        transformer = description.transformer
        self.description = description
        self.kernels = kernels
        self.activation = Activation(transformer.ceiling, _PRODUCTS[transformer.product], transformer.shift)
        self.gradient_type = kernels.gradient_type(device)
        self._first_weight = description.layers[0].weight
        self._spans = [rows for _, rows in description.inputs.spans]

        self._integers = network.quantization.export()
        self._table = self._join(description.weight_names, torch.int16)
        self._psqt_table = self._join(description.psqt_names, torch.int32) if description.psqt_names else None
        self._psqt_start = round_up(transformer.width, 8)
        self._penalty = loss.config.sparsity / (transformer.size * transformer.output_scale)
        fusable = expand.use_cuda and fits_one_kernel(description) and not loss.users
        upper_layers = FusedUpperLayers if fusable else AutogradUpperLayers
        self.upper_layers = upper_layers(description, loss, self._integers)
        self._preparing, self._small_work = SideStream(device), SideStream(device)

    def __call__(self, boards: Tensor, settings: Tensor) -> Tensor:
        with self._preparing.fork():  # as all later ones are, which then reuse its memory
            following = self._prepare(boards[0])
        losses, targets = [], self.loss.targets(boards, settings)
        self._preparing.join()
        for step in range(len(boards)):
            prepared = following
            gradients = self._gradients(prepared, targets[step])
            with self._preparing.fork():  # beside the update, which is bound by memory
                following = self._prepare(boards[step + 1]) if step + 1 < len(boards) else prepared
            self._apply(gradients, settings[step])
            self._preparing.join()
            losses.append(gradients.loss)
            del gradients  # before the next ones are allocated
        return torch.stack(losses)

    def judge(self, features: Features, targets: Tensor) -> tuple[RawOutputs, Tensor]:
        buckets = self.kernels.group_by_bucket(features.bucket, self.description.inputs.buckets)
        upper = self._forward(features, buckets, targets).upper
        return upper.outputs, upper.finish()[0]

    def integers(self) -> dict[str, Tensor]:
        return self._integers

    def reload(self) -> None:
        for name, exported in self.network.quantization.export().items():
            self._integers[name].copy_(exported)

    def _join(self, names: list[str], dtype: torch.dtype) -> Tensor:
        """The sets' tensors as one table, of which each then is a part."""
        table = torch.cat([self._integers[name].to(dtype) for name in names])
        self._integers |= {name: table[rows] for name, rows in zip(names, self._spans, strict=True)}
        return table

    def _prepare(self, boards: Tensor) -> _Prepared:
        features, inputs = self.expand(boards), self.description.inputs
        buckets = self.kernels.group_by_bucket(features.bucket, inputs.buckets)
        entries = self.kernels.sort_entries(features.indices.flatten(0, 1), None, inputs.rows, self.gradient_type, True)
        return _Prepared(features, buckets, entries)

    def _forward(self, features: Features, buckets: Buckets, targets: Tensor) -> _Forward:
        kernels, indices, psqt_table = self.kernels, features.indices.flatten(0, 1), self._psqt_table
        with self._small_work.fork():
            psqt_sums = None if psqt_table is None else kernels.sum_rows(psqt_table, indices, None, None, True)
        clamped = kernels.accumulate(self._table, indices, self._integers[ACCUMULATOR_BIAS][0], self.activation.ceiling)
        first_weight = self._integers[self._first_weight].expand(self.description.inputs.buckets, -1, -1).contiguous()
        products = kernels.first_layer_forward(clamped, first_weight, buckets, self.activation)
        self._small_work.join()

        # The PSQT's gradient rides along as extra columns, so that one backward pass serves both tables.
        start = self._psqt_start
        columns = start if psqt_table is None else start + round_up(psqt_table.shape[1], 8)
        padded = clamped.new_empty(len(indices), round_up(columns, _ROW_ALIGNMENT), dtype=self.gradient_type)
        upper = self.upper_layers(products, psqt_sums, targets, buckets, padded[:, start:columns])
        return _Forward(clamped, first_weight, upper, padded[:, :columns])

    def _gradients(self, prepared: _Prepared, targets: Tensor) -> _Gradients:
        features, buckets, entries = prepared
        clamped, first_weight, upper, gradient = self._forward(features, buckets, targets)
        penalty = self._penalty / len(features.bucket)
        first_gradient = self.kernels.first_layer_backward(
            clamped, first_weight, buckets, self.activation, upper.product_gradient, gradient, penalty
        )
        with self._small_work.fork():
            loss, dense = upper.finish()
            small: dict[str, RowSums | Tensor] = {
                name: each if len(each) == len(self._integers[name]) else each.sum(0, keepdim=True)
                for name, each in {**dense, self._first_weight: first_gradient()}.items()
            }

        sums, description, width = self.kernels.sum_by_row(entries, gradient), self.description, self._table.shape[1]
        weights, psqt = slice(width), slice(self._psqt_start, self._psqt_start + description.inputs.buckets)
        small[ACCUMULATOR_BIAS] = sums.part(slice(description.inputs.rows, None), weights)
        small |= {name: sums.part(rows, psqt) for name, rows in zip(description.psqt_names, self._spans, strict=False)}
        large = {
            name: sums.part(rows, weights) for name, rows in zip(description.weight_names, self._spans, strict=True)
        }
        return _Gradients(loss, small, large, (upper, first_gradient))

    def _apply(self, gradients: _Gradients, settings: Tensor) -> None:
        if self.optimizer.needs_norm:
            squares = self._each(gradients, lambda name, each: self.kernels.gradient_squares(self.trained[name], each))
            settings = self.optimizer.with_norm(settings, torch.cat(squares).sum())
        self._each(gradients, partial(self._update, settings))

    def _each(self, gradients: _Gradients, work: Callable[[str, RowSums | Tensor], Any]) -> list[Any]:
        """The many small tensors go beside the few large ones."""
        with self._small_work.fork():
            results = [work(*item) for item in gradients.small.items()]
        results += [work(*item) for item in gradients.large.items()]
        self._small_work.join()
        return results

    def _update(self, settings: Tensor, name: str, gradient: RowSums | Tensor) -> None:
        self.kernels.update(self.trained[name], gradient, *self.optimizer.rule_of(name, settings), self._integers[name])
