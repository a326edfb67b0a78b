"""The tuned step. It reads an integer copy of the net, as the engine does, and the update rewrites that copy."""

from types import ModuleType
from typing import NamedTuple

import torch
from torch import Tensor

from nnue.features.batch import Batch, Expander
from nnue.kernels.cuda.launch import round_up
from nnue.kernels.shapes import Activation, Buckets, RowSums, StepSettings
from nnue.model.description import ACCUMULATOR_BIAS, psqt_name, weight_name
from nnue.model.network import Network, RawOutputs
from nnue.training.loss import WinRateLoss
from nnue.training.optimizer import Optimizer
from nnue.training.steps.base import Step
from nnue.training.steps.streams import SideStream
from nnue.training.steps.upper_layers import AutogradUpperLayers, FusedUpperLayers, UpperResult

_ROW_ALIGNMENT = 64  # elements: a sample's gradient starts on a cache line


class _Prepared(NamedTuple):
    """What depends on a batch alone, and so can be made while the step before it runs."""

    batch: Batch
    buckets: Buckets
    entries: object  # for the kernels' `sum_by_row`


class _Forward(NamedTuple):
    clamped: Tensor  # uint8 [2 * positions, width]
    upper: UpperResult
    gradient: Tensor  # [2 * positions, width + PSQT columns]; so far only the latter are written


class FusedStep(Step):
    """Made after the network has its weights and its device. `kernels` is `nnue.kernels.cuda` or `nnue.kernels.cpu`."""

    def __init__(
        self, network: Network, optimizer: Optimizer, loss: WinRateLoss, expand: Expander, kernels: ModuleType
    ) -> None:
        super().__init__(network, optimizer, loss, expand)
        description, device = network.description, expand.device
        transformer = description.transformer
        self.kernels = kernels
        self.inputs = description.inputs
        self.width = transformer.width
        self.activation = Activation(transformer.ceiling, transformer.pairwise, transformer.shift)
        self.first_weight = description.layers[0].weight
        self.gradient_type = kernels.gradient_type(device)
        self.trained = {name: optimizer.trained(name, weights) for name, weights in network.quantization.weights()}

        self.integers = network.quantization.export()
        self.table = torch.cat([self.integers[weight_name(features)] for features in self.inputs.sets])
        self.psqt_table = torch.cat([self.integers[psqt_name(features)] for features in self.inputs.sets])
        for features, rows in self.inputs.spans:
            self.integers |= {weight_name(features): self.table[rows], psqt_name(features): self.psqt_table[rows]}

        upper_layers = FusedUpperLayers if expand.use_cuda else AutogradUpperLayers
        self.upper_layers = upper_layers(description, loss, self.integers)
        self._preparing, self._small_work = SideStream(device), SideStream(device)

    def __call__(self, boards: Tensor, settings: Tensor) -> Tensor:
        losses, following = [], self._prepare(boards[0])
        for step, settings_of_step in enumerate(settings):
            prepared = following
            with self._preparing.fork():
                following = self._prepare(boards[step + 1]) if step + 1 < len(boards) else prepared
            loss, sums = self._gradients(prepared, settings_of_step)
            self._update_tables(sums, settings_of_step)
            self._preparing.join()
            self._small_work.join()
            losses.append(loss)
            del sums  # before the next step's are allocated
        return torch.stack(losses)

    def predict(self, batch: Batch) -> RawOutputs:
        buckets = self.kernels.group_by_bucket(batch.bucket, self.inputs.buckets)
        return self._forward(batch, buckets, batch.score.new_zeros(len(StepSettings._fields))).upper.outputs

    def _prepare(self, boards: Tensor) -> _Prepared:
        batch = self.expand(boards)
        entries = self.kernels.sort_entries(batch.indices.flatten(0, 1), None, self.inputs.rows, self.gradient_type)
        return _Prepared(batch, self.kernels.group_by_bucket(batch.bucket, self.inputs.buckets), entries)

    def _forward(self, batch: Batch, buckets: Buckets, settings: Tensor) -> _Forward:
        kernels, indices = self.kernels, batch.indices.flatten(0, 1)
        with self._small_work.fork():
            psqt_sums = kernels.sum_rows(self.psqt_table, indices, None, None)
        clamped = kernels.accumulate(self.table, indices, self.integers[ACCUMULATOR_BIAS][0], self.activation.ceiling)
        products = kernels.first_layer_forward(clamped, self.integers[self.first_weight], buckets, self.activation)
        self._small_work.join()

        # The PSQT's gradient rides along as extra columns, so that one backward pass serves both tables.
        columns = self.width + round_up(self.inputs.buckets, 8)
        padded = clamped.new_empty(len(indices), round_up(columns, _ROW_ALIGNMENT), dtype=self.gradient_type)
        upper = self.upper_layers(products, psqt_sums, batch, buckets, settings, padded[:, self.width : columns])
        return _Forward(clamped, upper, padded[:, :columns])

    def _gradients(self, prepared: _Prepared, settings: Tensor) -> tuple[Tensor, RowSums]:
        """The loss and the tables' gradient. The dense layers' update starts on the side."""
        batch, buckets, entries = prepared
        clamped, upper, gradient = self._forward(batch, buckets, settings)
        first_gradient = self.kernels.first_layer_backward(
            clamped, self.integers[self.first_weight], buckets, self.activation, upper.product_gradient, gradient
        )
        with self._small_work.fork(reading=(upper, first_gradient)):
            loss, gradients = upper.finish()
            for name, each in (gradients | {self.first_weight: first_gradient()}).items():
                self._update(name, each, settings)
        return loss, self.kernels.sum_by_row(entries, gradient)

    def _update_tables(self, sums: RowSums, settings: Tensor) -> None:
        weights, psqt = slice(self.width), slice(self.width, self.width + self.inputs.buckets)
        with self._small_work.fork():
            self._update(ACCUMULATOR_BIAS, sums.part(slice(self.inputs.rows, None), weights), settings)
            for features, rows in self.inputs.spans:
                self._update(psqt_name(features), sums.part(rows, psqt), settings)
        for features, rows in self.inputs.spans:
            self._update(weight_name(features), sums.part(rows, weights), settings)

    def _update(self, name: str, gradient: RowSums | Tensor, settings: Tensor) -> None:
        self.kernels.update(self.trained[name], gradient, self.optimizer.rule, settings, self.integers[name])
