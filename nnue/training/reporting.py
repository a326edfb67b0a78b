"""Showing a run's progress: in the terminal and in TensorBoard."""

import time
from datetime import timedelta

from lightning.pytorch import LightningModule, Trainer
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

from nnue.data.filters import FATES
from nnue.data.report import losses
from nnue.data.stream import Stream
from nnue.training.callbacks import RunCallback
from nnue.training.module import NnueModule
from nnue.training.schedule import learning_rate, score_weight

_SECONDS_BY_LINE = 10
_CURVE_POINTS = 1000
_MOST_SECONDS_BY_POINT = 30


def _status(module: NnueModule) -> str:
    progress, run = module.progress, module.config.run
    speed = progress.positions_per_second
    left = timedelta(seconds=min(round((run.steps - progress.steps) * run.batch_size / speed), 10**12))
    validation = "" if progress.validation_loss is None else f"  validation {progress.validation_loss:.5f}"
    return f"{speed:,.0f} positions/s  loss {progress.train_loss:.5f}{validation}  {left} left"


class ProgressDisplay(RunCallback):
    """A bar in a terminal; elsewhere, as in a cluster's log, a line now and then."""

    def __init__(self) -> None:
        self._console = Console()
        columns = BarColumn(), TaskProgressColumn(), TextColumn("{task.description}", markup=False)
        self._bar = Progress(*columns, console=self._console, auto_refresh=False)
        self._shown_at = -float("inf")

    def started(self, module: NnueModule) -> None:
        self._task = self._bar.add_task("", total=module.config.run.steps, completed=module.progress.steps)
        if self._console.is_terminal:
            self._bar.start()

    def advanced(self, module: NnueModule) -> None:
        pause = 0.2 if self._console.is_terminal else _SECONDS_BY_LINE
        if time.monotonic() - self._shown_at < pause and not module.trainer.should_stop:
            return
        self._shown_at, progress = time.monotonic(), module.progress
        if self._console.is_terminal:
            self._bar.update(self._task, completed=progress.steps, description=_status(module), refresh=True)
        else:
            share = progress.steps / module.config.run.steps
            print(f"{share:4.0%}  {progress.positions:,} positions  {_status(module)}", flush=True)

    def ended(self, module: NnueModule) -> None:
        if self._bar.live.is_started:
            self._bar.stop()

    def on_exception(self, trainer: Trainer, pl_module: LightningModule, exception: BaseException) -> None:
        if self._bar.live.is_started:
            self._bar.stop()


class Curves(RunCallback):
    """TensorBoard's training curves, against the true step. Each loss is the mean since the point before."""

    def __init__(self, stream: Stream) -> None:
        self.stream = stream
        self._data_logged_at = -float("inf")

    def started(self, module: NnueModule) -> None:
        self._logged_at, self._logged_steps = time.monotonic(), module.progress.steps
        self._losses: list[float] = []

    def advanced(self, module: NnueModule) -> None:
        progress, config = module.progress, module.config
        assert progress.train_loss is not None
        self._losses.append(progress.train_loss)
        due = (progress.steps - self._logged_steps) * _CURVE_POINTS >= config.run.steps or module.trainer.should_stop
        if not due and time.monotonic() - self._logged_at < _MOST_SECONDS_BY_POINT:
            return
        metrics = {
            "train/loss": sum(self._losses) / len(self._losses),
            "train/learning_rate": learning_rate(config, progress.steps - 1),
            "train/lambda": min(max(score_weight(config, progress.steps - 1), 0), 1),
            "train/positions_per_second": progress.positions_per_second,
        }
        if module.trainer.should_stop or time.monotonic() - self._data_logged_at >= _SECONDS_BY_LINE:
            self._data_logged_at, counts = time.monotonic(), self.stream.counts
            shares = {name: count / counts.sum() for name, count in zip(FATES, counts, strict=True) if count}
            metrics |= {f"data/{name}": value for name, value in (shares | losses(self.stream.files)).items()}
        for logger in module.loggers:
            logger.log_metrics(metrics, progress.steps)
        self.started(module)
