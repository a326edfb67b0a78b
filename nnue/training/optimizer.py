"""The optimizer's state, and the weights that a run validates and exports. The rules themselves are in the kernels."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from math import prod
from types import MappingProxyType

import numpy as np
import torch
from torch import Tensor, nn

from nnue.kernels import reference
from nnue.kernels.shapes import (
    ADAMW,
    NEAREST,
    RANGER,
    RANGER_LITE,
    SCHEDULE_FREE,
    SETTINGS_SIZE,
    SGD,
    STATE_PLANES,
    TOWARD_ZERO,
    UNROUNDED,
    Part,
    Rule,
    StepSettings,
    Trained,
    group_rows,
)
from nnue.model.network import Network
from nnue.model.operations import FLOAT
from nnue.training.optimizer_config import OptimizerConfig

_KINDS = {
    "adamw": ADAMW,
    "ranger": RANGER,
    "rangerlite": RANGER_LITE,
    "schedulefree": SCHEDULE_FREE,
    "lazyadam": ADAMW,
    "sgd": SGD,
}
_EXPORTS_WEIGHTS = (ADAMW, RANGER, SGD)  # the others export their last plane
_STARTS_AS_WEIGHTS = ("slow weights", "z", "x")


def _decays(network: Network, config: OptimizerConfig) -> dict[str, float | None]:
    """By parameter, for those that have a setting of their own."""
    description = network.description
    tables = [*description.weight_names, *description.psqt_names]
    decays = {f"{name}.{part}": config.transformer_decay for name in tables for part in ("own", "shared")}
    for layer in description.layers:
        decays |= {f"{layer.weight}.own": config.dense_decay, f"{layer.weight}.shared": config.shared_dense_decay}
    for name, own in config.tensors.items():
        parts = {"own": own.decay, "shared": own.decay if own.shared_decay is None else own.shared_decay}
        decays |= {f"{name}.{part}": decay for part, decay in parts.items() if decay is not None}
    return decays


def _tensor_of(parameter: str) -> str:
    return parameter.partition(".")[0]


class Optimizer(nn.Module):
    """Holds its state as buffers: loading a checkpoint fills them in place, where a CUDA graph may point."""

    mean_square: Tensor
    averaged: Tensor
    touched: Tensor
    rows_moved: Tensor

    def __init__(
        self, network: Network, config: OptimizerConfig, missed: Mapping[str, int] = MappingProxyType({})
    ) -> None:
        """`missed` is the `Schedule`'s."""
        super().__init__()
        self._columns, self._missed = network.columns, dict(missed)
        self.config = config
        self.rule = Rule(_KINDS[config.name], config.beta1, config.beta2, config.resolved_epsilon)
        self._weights = dict(network.quantization.named_parameters())
        self._count = sum(
            (len(each.own) + len(each.shared)) * prod(network.columns.whole.tensors[name].shape[1:])
            for name, each in network.quantization.weights()
            if name not in config.frozen_names
        )
        own_decays = _decays(network, config)
        self._decays = {
            name: config.weight_decay if (own := own_decays.get(name)) is None else own for name in self._weights
        }
        for name, weight in self._weights.items():
            starts = weight.new_tensor([plane in _STARTS_AS_WEIGHTS for plane in STATE_PLANES[self.rule.kind]])
            self.register_buffer(self._key("state", name), starts[:, None, None] * weight.detach())
            if config.average_from is not None:
                self.register_buffer(self._key("average", name), torch.zeros_like(weight))
        self.register_buffer("mean_square", torch.zeros(()))  # of RangerLite's running squares, over all parameters
        self.register_buffer("averaged", torch.zeros((), dtype=torch.int64))
        self._spans = network.description.table_spans
        self.register_buffer("touched", torch.zeros(network.description.inputs.rows, dtype=torch.bool), config.is_lazy)
        self.register_buffer("rows_moved", torch.zeros((), dtype=torch.int64), persistent=False)

    @property
    def needs_norm(self) -> bool:
        return self.config.max_gradient_norm is not None or self._scales_decay

    @property
    def _scales_decay(self) -> bool:
        return self.rule.kind == RANGER_LITE and any(self._decays.values())

    def state_of(self, name: str) -> Tensor:
        return self.get_buffer(self._key("state", name))

    def note_rows(self, present: Tensor) -> None:
        """Which of the table's rows a lazy step moves."""
        self.touched |= present
        self.rows_moved += present.sum()

    def seen_rows(self, names: list[str]) -> Tensor:
        """Of the table that these make up. A row that has had a gradient has a running square, which fades in time."""
        return (
            self.touched
            if self.config.is_lazy
            else torch.cat([self.state_of(f"{name}.own")[1].amax(dim=1) > 0 for name in names])
        )

    def trained(self, network: Network) -> dict[str, Trained]:
        """Each tensor that isn't frozen, as an update takes it."""
        tensors = {}
        for name, weights in network.quantization.weights():
            if name in self.config.frozen_names:
                continue
            used = np.ones(len(weights.own), bool) if weights.spec.used_rows is None else weights.spec.used_rows
            groups = group_rows(weights.shared_rows.cpu().numpy(), used, weights.own.device)
            own, shared = (
                Part(self._weights[key].detach(), self.state_of(key), self._decays[key])
                for key in (f"{name}.own", f"{name}.shared")
            )
            spec = weights.spec
            rounding = UNROUNDED if spec.dtype == FLOAT else TOWARD_ZERO if spec.truncated else NEAREST
            tensors[name] = Trained(own, shared, weights.shared_rows, groups, spec.scale, *weights.limits, rounding)
        return tensors

    def rule_of(self, tensor: str, settings: Tensor) -> tuple[Rule, Tensor]:
        """A tensor's rule, and its part of the settings of a step, or of several."""
        moments = self.config.moments(tensor, self._missed)
        own = settings.unflatten(-1, (-1, SETTINGS_SIZE))[
            ..., self.config.distinct_moments(self._missed).index(moments), :
        ]
        return self.rule._replace(beta1=moments.beta1, beta2=moments.beta2), own

    def with_norm(self, settings: Tensor, squares: Iterable[tuple[str, Tensor]]) -> Tensor:
        """A step's settings, completed from each tensor's sums of squared gradients. Once a step, if `needs_norm`."""
        own = [each for name, each in squares if self._columns.counts_here(name)]
        squared_norm = self._columns.add_up(torch.cat(own).sum() if own else settings.new_zeros(()))
        step, limit = StepSettings(*settings[:SETTINGS_SIZE]), self.config.max_gradient_norm
        gradient_scale, decay_scale = settings[0], settings[1]
        if limit is not None:
            gradient_scale = (limit / (squared_norm.sqrt() + 1e-6)).clamp(max=1)
        if self._scales_decay:  # the mean of running squares is the running mean of squares, so no pass is needed
            self.mean_square.lerp_(squared_norm * gradient_scale.square() / self._count, 1 - self.rule.beta2)
            decay_scale = 1 / (self.mean_square * step.second_correction).sqrt().clamp(min=self.rule.epsilon)
        rows = settings.view(-1, SETTINGS_SIZE)
        return torch.cat(
            [torch.stack([gradient_scale, decay_scale]).expand(len(rows), 2), rows[:, 2:]], dim=1
        ).flatten()

    def plain_step(self, tensors: dict[str, Trained], loss: Tensor, settings: Tensor, indices: Tensor) -> None:
        """One step by autograd and the reference rule. `indices` are the batch's features."""
        present = {}
        if self.config.is_lazy:
            rows = torch.isin(torch.arange(len(self.touched), device=indices.device), indices.unique())
            present = {name: rows[span] for name, span in self._spans.items()}
            self.note_rows(rows)
        moving = {key: weight for key, weight in self._weights.items() if _tensor_of(key) in tensors}
        found = torch.autograd.grad(loss, list(moving.values()), materialize_grads=True)
        gradients = dict(zip(moving, found, strict=True))
        if self.needs_norm:
            squares = ((_tensor_of(key), each.square().sum()[None]) for key, each in gradients.items())
            settings = self.with_norm(settings, squares)
        for name, tensor in tensors.items():
            reference.update(
                tensor,
                gradients[f"{name}.own"],
                gradients[f"{name}.shared"],
                *self.rule_of(name, settings),
                present.get(name),
            )

    def add_to_average(self) -> None:
        self.averaged += 1
        for name, weight in self._smoothed(self._weights, dict(self.named_buffers())).items():
            self.get_buffer(self._key("average", name)).lerp_(weight, 1 / int(self.averaged))

    def result_of(self, weights: Mapping[str, Tensor], buffers: Mapping[str, Tensor]) -> dict[str, Tensor]:
        """What is validated and exported: the average once there is one, else the rule's smoothed weights."""
        if buffers["averaged"]:
            return {name: buffers[self._key("average", name)] for name in weights}
        return self._smoothed(weights, buffers)

    @contextmanager
    def result_in_place(self) -> Iterator[bool]:
        """The network's parameters are the result meanwhile. Gives whether they differ from those in training."""
        with self._in_place(self.result_of(self._weights, dict(self.named_buffers()))):
            yield bool(self.averaged) or self.rule.kind not in _EXPORTS_WEIGHTS

    def buffers_of(self, tensor: str) -> list[str]:
        """The names of those that it may have."""
        return [self._key(kind, f"{tensor}.{part}") for kind in ("state", "average") for part in ("own", "shared")]

    @torch.no_grad()
    def take_over(self, network: Network, weights: Mapping[str, Tensor], buffers: Mapping[str, Tensor]) -> None:
        """Go on from another stage's optimizer, but not its average. A frozen tensor stays at that stage's result."""
        self.mean_square.copy_(buffers["mean_square"])
        copies = [index for index, plane in enumerate(STATE_PLANES[self.rule.kind]) if plane in _STARTS_AS_WEIGHTS]
        for name, weight in self._weights.items():
            state = self.state_of(name).copy_(buffers[self._key("state", name)])
            if _tensor_of(name) in self.config.frozen_names:
                state[copies] = weight
            else:
                weight.copy_(weights[name])
        network.quantization.clip()  # the limits may be tighter now
        for index in copies:
            with self._in_place({name: self.state_of(name)[index] for name in self._weights}):
                network.quantization.clip()

    @contextmanager
    def _in_place(self, values: Mapping[str, Tensor]) -> Iterator[None]:
        kept = {name: weight.data for name, weight in self._weights.items()}
        try:
            for name, weight in self._weights.items():
                weight.data = values[name]
            yield
        finally:
            for name, weight in self._weights.items():
                weight.data = kept[name]

    def _smoothed(self, weights: Mapping[str, Tensor], buffers: Mapping[str, Tensor]) -> dict[str, Tensor]:
        if self.rule.kind in _EXPORTS_WEIGHTS:
            return {name: weight.detach() for name, weight in weights.items()}
        return {name: buffers[self._key("state", name)][-1] for name in weights}

    @staticmethod
    def _key(kind: str, name: str) -> str:
        return f"{kind}_{name.replace('.', '_')}"
