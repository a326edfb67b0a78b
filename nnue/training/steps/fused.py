"""The tuned step. It reads an integer copy of the net, as the engine does, and the update rewrites that copy."""

from collections.abc import Callable
from functools import partial
from types import ModuleType
from typing import Any, NamedTuple

import torch
from torch import Tensor

from nnue.features.batch import Expander, Features
from nnue.kernels.shapes import ABSENT, ABSENT_ROWS, ADAMW, ALL_ROWS, PRESENT_ROWS, Buckets, RowSums
from nnue.model.description import ACCUMULATOR_BIAS
from nnue.model.network import Network, RawOutputs
from nnue.training.loss import Loss
from nnue.training.optimizer import Optimizer
from nnue.training.steps.base import Step
from nnue.training.steps.forward import Forward
from nnue.training.steps.streams import SideStream

_LEAST_MOVED_EARLY = 4_000_000  # weights


class _Prepared(NamedTuple):
    """What depends on a batch alone, and so can be made while the step before it runs."""

    features: Features
    buckets: Buckets
    entries: Any  # for the kernels' `sum_by_row`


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
        description, transformer = network.description, network.columns.whole.transformer
        self.description = description
        self.kernels = kernels
        self.forward = Forward(network.columns, network.quantization.export(), loss, expand, kernels)
        self._integers, self._first_weight = self.forward.integers, description.layers[0].weight
        self._spans = description.table_spans
        self._penalty = loss.config.sparsity / (transformer.size * transformer.output_scale)
        self._tables_move = bool(
            self.trained.keys() & {*description.weight_names, *description.psqt_names, ACCUMULATOR_BIAS}
        )
        self._preparing, self._small_work = SideStream(expand.device), self.forward.side_stream
        self._early_work, self._early = SideStream(expand.device, urgent=False), self._moved_early()

    def __call__(self, boards: Tensor, settings: Tensor) -> Tensor:
        with self._preparing.fork():  # as all later ones are, which then reuse its memory
            following = self._prepare(boards[0])
        losses, targets = [], self.loss.targets(boards, settings)
        self._preparing.join()
        for step in range(len(boards)):
            prepared = following
            self._update_absent_rows(prepared, settings[step])
            gradients = self._gradients(prepared, targets[step])
            completed = self._with_norm(gradients, settings[step]) if self.optimizer.needs_norm else settings[step]
            with self._preparing.fork():  # beside the update, which is bound by memory
                following = self._prepare(boards[step + 1]) if step + 1 < len(boards) else prepared
            if self._early:
                self._early_work.join()
            self._each(gradients, partial(self._update, completed))
            self._preparing.join()
            losses.append(gradients.loss)
            del gradients  # before the next ones are allocated
        return torch.stack(losses)

    def judge(self, features: Features, targets: Tensor) -> tuple[RawOutputs, Tensor]:
        upper = self.forward(features, targets).upper
        return upper.outputs, upper.finish()[0]

    def integers(self) -> dict[str, Tensor]:
        return self._integers

    def reload(self) -> None:
        for name, exported in self.network.quantization.export().items():
            self._integers[name].copy_(exported)

    def _moved_early(self) -> list[str]:
        """The large tables whose absent rows, which no part of a step reads, are updated beside its other work."""
        optimizer = self.optimizer
        if (
            not self.expand.use_cuda
            or optimizer.config.is_lazy
            or optimizer.scales_decay
            or self.network.columns.ranks > 1
        ):
            return []
        return [
            name
            for name, tensor in self.trained.items()
            if name in self.description.weight_names
            and tensor.own.weight.numel() >= _LEAST_MOVED_EARLY
            and (optimizer.rule.kind == ADAMW or not len(tensor.shared.weight))
        ]

    def _update_absent_rows(self, prepared: _Prepared, settings: Tensor) -> None:
        for name in self._early:
            tensor, (rule, own) = self.trained[name], self.optimizer.rule_of(name, settings)
            nothing = RowSums(tensor.own.weight[:0], prepared.entries.location[self._spans[name]])
            with self._early_work.fork():
                self.kernels.update(tensor, nothing, rule, own, self._integers[name], ABSENT_ROWS)

    def _prepare(self, boards: Tensor) -> _Prepared:
        features, inputs = self.expand(boards), self.description.inputs
        buckets = self.kernels.group_by_bucket(features.bucket, inputs.buckets)
        arguments = features.indices.flatten(0, 1), None, inputs.rows, self.forward.gradient_type, True
        lazy = self.optimizer.config.is_lazy
        entries = self.kernels.sort_entries(*arguments, lazy) if self._tables_move else None
        if lazy and entries:
            self.optimizer.note_rows(torch.as_tensor(entries.location)[:-1] != ABSENT)
        return _Prepared(features, buckets, entries)

    def _gradients(self, prepared: _Prepared, targets: Tensor) -> _Gradients:
        features, buckets, entries = prepared
        clamped, first_weight, upper, gradient = self.forward(features, targets, buckets)
        penalty = self._penalty / len(features.bucket)
        first_gradient = self.kernels.first_layer_backward(
            clamped, first_weight, buckets, self.forward.activation, upper.product_gradient, gradient, penalty
        )
        with self._small_work.fork():
            loss, dense = upper.finish()
            small: dict[str, RowSums | Tensor] = {
                name: each if len(each) == len(self._integers[name]) else each.sum(0, keepdim=True)
                for name, each in {**dense, self._first_weight: first_gradient()}.items()
            }
        if not self._tables_move:
            return _Gradients(loss, small, {}, (upper, first_gradient))

        sums, description, start = self.kernels.sum_by_row(entries, gradient), self.description, self.forward.psqt_start
        weights, psqt = slice(description.transformer.width), slice(start, start + description.inputs.buckets)
        small[ACCUMULATOR_BIAS] = sums.part(slice(description.inputs.rows, None), weights)
        small |= {name: sums.part(self._spans[name], psqt) for name in description.psqt_names}
        large = {name: sums.part(self._spans[name], weights) for name in description.weight_names}
        return _Gradients(loss, small, large, (upper, first_gradient))

    def _with_norm(self, gradients: _Gradients, settings: Tensor) -> Tensor:
        found = self._each(
            gradients, lambda name, each: (name, self.kernels.gradient_squares(self.trained[name], each))
        )
        return self.optimizer.with_norm(settings, found)

    def _each(self, gradients: _Gradients, work: Callable[[str, RowSums | Tensor], Any]) -> list[Any]:
        """The many small tensors go beside the few large ones."""
        with self._small_work.fork():
            results = [work(name, each) for name, each in gradients.small.items() if name in self.trained]
        results += [work(name, each) for name, each in gradients.large.items() if name in self.trained]
        self._small_work.join()
        return results

    def _update(self, settings: Tensor, name: str, gradient: RowSums | Tensor) -> None:
        only_present = name in (self._spans if self.optimizer.config.is_lazy else self._early)
        rule, own = self.optimizer.rule_of(name, settings)
        self.kernels.update(
            self.trained[name], gradient, rule, own, self._integers[name], PRESENT_ROWS if only_present else ALL_ROWS
        )
