"""The Lightning module: a stage's net and optimizer, and what the run has measured."""

import logging
import math
import time
from collections.abc import Callable, Mapping
from itertools import pairwise

import torch
from lightning.pytorch import LightningModule
from torch import Tensor

from nnue.data.shuffle import derive_key
from nnue.errors import UserError
from nnue.model.network import Network
from nnue.training.config import Config
from nnue.training.datamodule import Call, NnueData
from nnue.training.loss import Loss
from nnue.training.optimizer import Optimizer
from nnue.training.saved import Progress
from nnue.training.schedule import Schedule, averages_after
from nnue.training.steps.choice import choose_step
from nnue.training.steps.fused import FusedStep
from nnue.training.steps.streams import Later, Replayed

log = logging.getLogger(__name__)


class NnueModule(LightningModule):
    seen_rows: Tensor

    def __init__(
        self, config: Config, network: Network, data: NnueData, progress: Progress, schedule: Schedule
    ) -> None:
        super().__init__()
        self.automatic_optimization = False
        self.config, self.network, self.data, self.ranks = config, network, data, data.ranks
        self.progress, self.schedule = progress, schedule
        self.optimizer = Optimizer(network, config.optimizer, schedule.missed)
        self.loss = Loss(config.loss, network.description, self.ranks.device)
        self.register_buffer("seen_rows", torch.zeros(network.description.inputs.rows, dtype=torch.bool))
        self.busy_seconds = 0.0
        """That the device took for the timed calls."""
        self.rows_moved = 0.0
        """By a lazy optimizer, in a mean step of the last call."""
        self._running: tuple[Later, int] | None = None  # the mean loss and the positions of the call under way
        self._clock: float | None = None
        self._finite_at = -1

    @property
    def is_complete(self) -> bool:
        return self.progress.stage_steps >= self.config.run.steps

    def configure_optimizers(self) -> None:
        """Lightning is given none: the update is fused into the step."""

    def prepare(self) -> None:
        """Choose the step. The weights must be loaded and on their device."""
        self.step, kernels = choose_step(self.config, self.network, self.optimizer, self.loss, self.device)
        self.launch: Callable[[Tensor, Tensor], Tensor] = self.step
        if isinstance(self.step, FusedStep) and self.device.type == "cuda":
            self.launch = Replayed(self.step)
        log.info("Kernels: %s", kernels)

    def training_step(self, call: Call, index: int) -> None:
        """Queue a call's steps and return, so that the host prepares the next call while the device works."""
        started, steps = time.perf_counter(), len(call.boards)
        settings = torch.tensor(self.schedule.advance(self.config, steps), dtype=torch.float32)
        loss = Later(lambda: self._train(call.boards, settings.to(self.device, non_blocking=True)), self.device)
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

    def wait(self) -> None:
        """Wait for the queued steps, and bring `progress` up to date."""
        if self._running is None:
            return
        (loss, positions), self._running = self._running, None
        (self.progress.train_loss, self.rows_moved), seconds = loss.read()
        if not math.isfinite(self.progress.train_loss):
            raise self._not_finite("the loss")
        if self._clock is not None:
            now = time.perf_counter()
            self.progress.timed_positions += positions
            self.progress.timed_seconds += now - self._clock
            self._clock, self.busy_seconds = now, self.busy_seconds + seconds

    def require_finite(self) -> None:
        """The clip can turn a weight's NaN into its limit, but the optimizer's state keeps it."""
        self.wait()
        if self._finite_at == self.progress.steps:
            return
        names, sums = [], []
        for name, weight in self.network.quantization.named_parameters():
            names.append(name.partition(".")[0])
            sums.append(weight.detach().sum() + self.optimizer.state_of(name).sum())
        for name, is_bad in zip(names, self.ranks.any(*(~torch.stack(sums).isfinite()).tolist()), strict=True):
            if is_bad:
                raise self._not_finite(f"{name}, or its gradient,")
        self._finite_at = self.progress.steps

    def report(self, metrics: Mapping[str, float]) -> None:
        """To TensorBoard, against the true step."""
        for logger in self.loggers:
            logger.log_metrics(dict(metrics), self.progress.steps)

    def _train(self, boards: Tensor, settings: Tensor) -> Tensor:
        """Gives the mean loss, and `rows_moved`."""
        self.optimizer.rows_moved.zero_()
        first, steps = self.progress.stage_steps, range(len(boards) + 1)
        averaging = [done for done in steps[1:] if averages_after(self.config, first + done)]
        losses = []
        for start, end in pairwise(steps if self.loss.users else sorted({0, *averaging, len(boards)})):
            if self.loss.users:
                self.loss.users.seed(derive_key("loss", self.config.run.seed, self.progress.steps + start))
            losses.append(self.launch(boards[start:end], settings[start:end]))
            if end in averaging:
                self.optimizer.add_to_average()
        return torch.stack([torch.cat(losses).mean(), self.optimizer.rows_moved / len(boards)])

    def _not_finite(self, what: str) -> UserError:
        hint = ", or let loss.function allow for a score or result of NaN" * bool(self.loss.users)
        return UserError(f"{what} is not finite at step {self.progress.steps}; lower optimizer.learning_rate{hint}")
