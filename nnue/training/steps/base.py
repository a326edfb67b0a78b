"""What every kind of step offers."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager

from torch import Tensor

from nnue.features.batch import Expander, Features
from nnue.model.network import Network, RawOutputs
from nnue.training.loss import Loss
from nnue.training.optimizer import Optimizer


class Step(ABC):
    def __init__(self, network: Network, optimizer: Optimizer, loss: Loss, expand: Expander) -> None:
        self.network = network
        self.optimizer = optimizer
        self.loss = loss
        self.expand = expand
        self.trained = optimizer.trained(network)

    @abstractmethod
    def __call__(self, boards: Tensor, settings: Tensor) -> Tensor:
        """Take a step for each batch of `boards`, [steps, batch size, 40], with its row of `StepSettings`.

        Returns each step's loss, without waiting for the device.
        """

    @abstractmethod
    def judge(self, features: Features, targets: Tensor) -> tuple[RawOutputs, Tensor]:
        """The engine's integers, from the forward pass that training uses, and their loss. Changes nothing."""

    @abstractmethod
    def integers(self) -> dict[str, Tensor]:
        """The tensors that `judge` computes with."""

    def reload(self) -> None:  # noqa: B027
        """Take note that something else has changed the network's parameters."""

    @contextmanager
    def with_result(self) -> Iterator[None]:
        """Meanwhile, judge with the weights that the run would export."""
        with self.optimizer.result_in_place() as differ:
            if differ:
                self.reload()
            yield
        if differ:
            self.reload()
