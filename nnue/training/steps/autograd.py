"""The step as plain PyTorch would take it."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

import torch
from torch import Tensor

from nnue.features.batch import Expander, Features
from nnue.model.network import Network, RawOutputs, SumRows
from nnue.training.loss import Loss
from nnue.training.optimizer import Optimizer
from nnue.training.steps.base import Step


@contextmanager
def _in_a_fixed_order() -> Iterator[None]:
    """On a GPU, PyTorch otherwise adds up some gradients in whatever order their threads come."""
    before = torch.get_deterministic_debug_mode()
    torch.set_deterministic_debug_mode("warn")
    try:
        yield
    finally:
        torch.set_deterministic_debug_mode(before)


class AutogradStep(Step):
    def __init__(self, network: Network, optimizer: Optimizer, loss: Loss, expand: Expander, sum_rows: SumRows) -> None:
        super().__init__(network, optimizer, loss, expand)
        self.sum_rows = sum_rows

    def __call__(self, boards: Tensor, settings: Tensor) -> Tensor:
        steps = zip(boards, self.loss.targets(boards, settings), settings, strict=True)
        with _in_a_fixed_order() if boards.is_cuda else nullcontext():
            return torch.stack([self._step(*each) for each in steps])

    @torch.no_grad()
    def judge(self, features: Features, targets: Tensor) -> tuple[RawOutputs, Tensor]:
        outputs, _ = self.network.eval()(features, self.sum_rows)
        return outputs, self.loss(outputs, targets)

    def integers(self) -> dict[str, Tensor]:
        return self.network.quantization.export()

    def _step(self, boards: Tensor, targets: Tensor, settings: Tensor) -> Tensor:
        features = self.expand(boards)
        outputs, activity = self.network.train()(features, self.sum_rows)
        loss = self.loss(outputs, targets)
        self.optimizer.plain_step(self.trained, loss + self.loss.config.sparsity * activity, settings, features.indices)
        return loss.detach()
