"""The step as plain PyTorch would take it."""

import torch
from torch import Tensor

from nnue.features.batch import Batch, Expander
from nnue.kernels.shapes import StepSettings
from nnue.model.network import Network, RawOutputs, SumRows
from nnue.training.loss import WinRateLoss
from nnue.training.optimizer import Optimizer
from nnue.training.steps.base import Step


class AutogradStep(Step):
    def __init__(
        self, network: Network, optimizer: Optimizer, loss: WinRateLoss, expand: Expander, sum_rows: SumRows
    ) -> None:
        super().__init__(network, optimizer, loss, expand)
        self.sum_rows = sum_rows

    def __call__(self, boards: Tensor, settings: Tensor) -> Tensor:
        return torch.stack([self._step(*each) for each in zip(boards, settings, strict=True)])

    def _step(self, boards: Tensor, settings: Tensor) -> Tensor:
        batch = self.expand(boards)
        loss = self.loss(self.network.train()(batch, self.sum_rows), batch, StepSettings(*settings).score_weight)
        self.optimizer.plain_step(self.network.quantization, loss, settings)
        return loss.detach()

    @torch.no_grad()
    def predict(self, batch: Batch) -> RawOutputs:
        return self.network.eval()(batch, self.sum_rows)
