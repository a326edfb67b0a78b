"""What every kind of step offers."""

from abc import ABC, abstractmethod

from torch import Tensor

from nnue.features.batch import Batch, Expander
from nnue.model.network import Network, RawOutputs
from nnue.training.loss import WinRateLoss
from nnue.training.optimizer import Optimizer


class Step(ABC):
    def __init__(self, network: Network, optimizer: Optimizer, loss: WinRateLoss, expand: Expander) -> None:
        self.network = network
        self.optimizer = optimizer
        self.loss = loss
        self.expand = expand

    @abstractmethod
    def __call__(self, boards: Tensor, settings: Tensor) -> Tensor:
        """Take a step for each batch of `boards`, [steps, batch size, 40], with its row of `StepSettings`.

        Returns each step's loss, without waiting for the device.
        """

    @abstractmethod
    def predict(self, batch: Batch) -> RawOutputs:
        """The engine's integers, from the forward pass that training uses. Changes nothing."""
