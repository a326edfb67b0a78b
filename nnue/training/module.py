"""The Lightning module: the net, its optimizer, and what the run has measured."""

import logging
import math
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass
from itertools import pairwise
from typing import Any

import torch
from lightning.pytorch import LightningModule
from torch import Tensor

from nnue.errors import UserError
from nnue.model.network import Network
from nnue.netfile.checkpoint import net_entry
from nnue.netfile.integer_net import DEFAULT_COMMENT
from nnue.training.config import Config
from nnue.training.datamodule import Call
from nnue.training.loss import Loss
from nnue.training.optimizer import Optimizer
from nnue.training.schedule import Schedule, averages_after
from nnue.training.steps.choice import choose_step
from nnue.training.steps.fused import FusedStep
from nnue.training.steps.streams import Later, Replayed

log = logging.getLogger(__name__)


@dataclass
class Progress:
    """Saved with each checkpoint. Lightning's own counters count calls, not steps."""

    steps: int = 0
    positions: int = 0
    train_loss: float | None = None
    """The mean over the last call that the device has finished."""
    validation_loss_start: float | None = None
    validation_loss: float | None = None
    timed_positions: int = 0
    """With `timed_seconds`: all since the first call of each start, validation and saving included."""
    timed_seconds: float = 0.0
    first_call_rate: float = 0.0

    @property
    def positions_per_second(self) -> float:
        return self.timed_positions / self.timed_seconds if self.timed_positions else self.first_call_rate


class NnueModule(LightningModule):
    def __init__(self, config: Config, network: Network) -> None:
        super().__init__()
        self.automatic_optimization = False
        self.config = config
        self.network = network
        self.optimizer = Optimizer(network, config.optimizer)
        self.loss = Loss(config.loss, network.description, next(network.parameters()).device)
        self.schedule = Schedule()
        self.progress = Progress()
        self._running: tuple[Later, int] | None = None  # the mean loss and the positions of the call under way
        self._clock: float | None = None

    def configure_optimizers(self) -> None:
        """Lightning is given none: the update is fused into the step."""

    def prepare(self) -> None:
        """Choose the step. The weights must be loaded and on their device."""
        self.step, kernels = choose_step(self.config, self.network, self.optimizer, self.loss, self.device)
        self.launch: Callable[[Tensor, Tensor], Tensor] = self.step
        if (
            isinstance(self.step, FusedStep) and self.device.type == "cuda" and not self.loss.users
        ):  # which may do anything
            self.launch = Replayed(self.step)
        log.info("Kernels: %s", kernels)

    def training_step(self, call: Call, index: int) -> None:
        """Queue a call's steps and return, so that the host prepares the next call while the device works."""
        started, first, steps = time.perf_counter(), self.progress.steps, len(call.boards)
        settings = torch.tensor([self.schedule.advance(self.config) for _ in range(steps)], dtype=torch.float32)
        loss = Later(self._train(first, call.boards, settings.to(self.device, non_blocking=True)).mean())
        self.wait()  # for the call before
        positions = steps * self.config.run.batch_size
        self._running = loss, positions
        self.progress.steps += steps
        self.progress.positions += positions
        if self._clock is None:  # the first call compiles, so it stays out of the run's speed
            self.wait()
            self._clock = time.perf_counter()
            self.progress.first_call_rate = positions / (self._clock - started)
        elif self.device.type == "cpu":
            self.wait()

    def _train(self, first: int, boards: Tensor, settings: Tensor) -> Tensor:
        averaging = [done for done in range(1, len(boards) + 1) if averages_after(self.config, first + done)]
        losses = []
        for start, end in pairwise(sorted({0, *averaging, len(boards)})):
            losses.append(self.launch(boards[start:end], settings[start:end]))
            if end in averaging:
                self.optimizer.add_to_average()
        return torch.cat(losses)

    def wait(self) -> None:
        """Wait for the queued steps, and bring `progress` up to date."""
        if self._running is None:
            return
        (loss, positions), self._running = self._running, None
        self.progress.train_loss = loss.read()
        if not math.isfinite(self.progress.train_loss):
            hint = ", or let loss.function allow for a score or result of NaN" * bool(self.loss.users)
            raise UserError(
                f"the loss is not finite at step {self.progress.steps}; lower optimizer.learning_rate{hint}"
            )
        if self._clock is not None:
            now = time.perf_counter()
            self.progress.timed_positions += positions
            self.progress.timed_seconds += now - self._clock
            self._clock = now

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self.wait()
        checkpoint["nnue"] = net_entry(self.network, self.optimizer.result(), DEFAULT_COMMENT)
        checkpoint["progress"] = asdict(self.progress)
        checkpoint["schedule"] = asdict(self.schedule)
        checkpoint["config"] = asdict(self.config)
        if self.loss.users:
            checkpoint["loss_fingerprint"] = self.loss.users.fingerprint

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self.progress = Progress(**checkpoint["progress"])
        self.schedule = Schedule(**checkpoint["schedule"])
