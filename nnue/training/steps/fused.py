"""The tuned step. It reads an integer copy of the net, as the engine does, and the update rewrites that copy."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain, pairwise
from types import ModuleType
from typing import Any, NamedTuple

import torch
from torch import Tensor

from nnue.features.batch import Expander, Features
from nnue.kernels.shapes import ABSENT, Buckets, Postponed, RowSums
from nnue.model.description import ACCUMULATOR_BIAS
from nnue.model.network import Network, RawOutputs
from nnue.training.loss import Loss
from nnue.training.optimizer import Optimizer
from nnue.training.steps.base import Step
from nnue.training.steps.forward import Forward
from nnue.training.steps.streams import SideStream

_LEAST_POSTPONING_WEIGHTS = 4_000_000
_LARGEST_POSTPONING_BATCH = 65_536  # a larger one has most rows, and preparing two ahead takes much memory
_INT16_MOST = 32_767


class _Prepared(NamedTuple):
    """What depends on a batch alone, and so can be made while the step before it runs."""

    features: Features
    buckets: Buckets
    entries: Any  # for the kernels' `sum_by_row`
    postponed: Tensor | None = None


def _with_postponed_steps(batches: Iterator[_Prepared]) -> Iterator[_Prepared]:
    """A row is updated if it has a gradient, or if the next batch reads it. The last step updates all."""
    behind = None
    for now, following in pairwise(chain(batches, [None])):
        assert now is not None
        behind = torch.zeros_like(now.entries.location) if behind is None else behind
        if following is None:
            yield now._replace(postponed=behind)
        else:
            waits = torch.maximum(now.entries.location, following.entries.location) == ABSENT
            postponed, behind = behind.masked_fill(waits, ABSENT), (behind + 1) * waits
            yield now._replace(postponed=postponed)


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
        self.kernels, self._is_cuda = kernels, expand.use_cuda
        self.forward = Forward(network.columns, network.quantization.export(), loss, expand, kernels)
        self._integers, self._first_weight = self.forward.integers, description.layers[0].weight
        self._spans = description.table_spans
        self._penalty = loss.config.sparsity / (transformer.size * transformer.output_scale)
        self._tables_move = bool(
            self.trained.keys() & {*description.weight_names, *description.psqt_names, ACCUMULATOR_BIAS}
        )
        self._preparing, self._small_work = SideStream(expand.device), self.forward.side_stream

    def __call__(self, boards: Tensor, settings: Tensor) -> Tensor:
        batches: Iterator[_Prepared] = map(self._prepare, boards)
        postponing = self._postponing(boards.shape[1])
        batches = _with_postponed_steps(batches) if postponing else batches
        with self._preparing.fork():  # as all later ones are, which then reuse its memory
            following = next(batches)
        losses, targets = [], self.loss.targets(boards, settings)
        self._preparing.join()
        for step in range(len(boards)):
            prepared = following
            gradients = self._gradients(prepared, targets[step])
            completed = self._with_norm(gradients, settings[step]) if self.optimizer.needs_norm else settings[step]
            with self._preparing.fork():  # beside the update, which is bound by memory
                following = next(batches, prepared)
            late = {name: self._postponed(name, prepared, settings[: step + 1]) for name in postponing}
            self._each(gradients, partial(self._update, completed, late))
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

    def _postponing(self, batch_size: int) -> list[str]:
        """The large tables in which a row's update can wait until a batch needs the row.

        A postponed step is clipped against the shared part of a later one, so no clip may bind a table that has such a
        part. The int16 limit doesn't count: a net that reaches it has overflowed.
        """
        optimizer = self.optimizer
        if not self._is_cuda or optimizer.config.name != "adamw" or batch_size > _LARGEST_POSTPONING_BATCH:
            return []
        return [
            name
            for name, tensor in self.trained.items()
            if name in self.description.weight_names
            and tensor.own.weight.numel() >= _LEAST_POSTPONING_WEIGHTS
            and (not len(tensor.shared.weight) or tensor.high * tensor.scale > _INT16_MOST - 1)
        ]

    def _postponed(self, name: str, prepared: _Prepared, settings: Tensor) -> Postponed:
        assert prepared.postponed is not None
        return Postponed(prepared.postponed[self._spans[name]], self.optimizer.rule_of(name, settings)[1])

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
        features, buckets, entries, _ = prepared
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

    def _update(self, settings: Tensor, late: dict[str, Postponed], name: str, gradient: RowSums | Tensor) -> None:
        lazy = self.optimizer.config.is_lazy and name in self._spans
        arguments = self.trained[name], gradient, *self.optimizer.rule_of(name, settings), self._integers[name], lazy
        self.kernels.update(*arguments, *[late[name]] if name in late else [])
