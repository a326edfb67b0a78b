"""The step as plain PyTorch would take it."""

import torch
from torch import Tensor

from nnue.features.batch import Expander, Features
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
        steps = zip(boards, self.loss.targets(boards, settings), settings, strict=True)
        return torch.stack([self._step(*each) for each in steps])

    @torch.no_grad()
    def predict(self, features: Features) -> RawOutputs:
        return self.network.eval()(features, self.sum_rows)

    def integers(self) -> dict[str, Tensor]:
        return self.network.quantization.export()

    def _step(self, boards: Tensor, targets: Tensor, settings: Tensor) -> Tensor:
        loss = self.loss(self.network.train()(self.expand(boards), self.sum_rows), targets)
        self.optimizer.plain_step(self.trained, loss, settings)
        return loss.detach()
