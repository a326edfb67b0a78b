"""Showing a run's progress: in the terminal and in TensorBoard."""

import logging
import time
from datetime import timedelta

from lightning.pytorch import LightningModule, Trainer
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

from nnue.data.filters import FATES, describe_drops
from nnue.data.report import describe_files, log_notes, losses
from nnue.data.stream import Stream
from nnue.training.callbacks import RunCallback
from nnue.training.module import NnueModule
from nnue.training.schedule import learning_rate, score_weight

log = logging.getLogger(__name__)

_SECONDS_BY_LINE = 10
_CURVE_POINTS = 1000
_MOST_SECONDS_BY_POINT = 30


def describe_data(stream: Stream) -> None:
    for number, (_, files) in enumerate(stream.sources):
        size = sum(file.path.stat().st_size for file in files)
        share = f", {stream.shares[number]:.1%} of the positions" if len(stream.shares) > 1 else ""
        log.info(f"Data: {' and '.join(describe_files(files))}, {size / 1e6:,.1f} MB{share}")
    log.info(f"The net learns a pawn as {stream.units_per_pawn:g}; data.units_per_pawn says what the files hold")
    log_notes(stream.files)
    log.info(f"Of {stream.surveyed.sum():,} positions sampled: {describe_drops(stream.surveyed)}")
    if len(stream.held_out):
        log.info(f"Validation: {len(stream.held_out):,} positions that are never trained on")
    elif stream.config.validation_share:
        log.info("Validation: none, as the data has too few games")
    else:
        log.info("Validation: none, as data.validation_share is 0")


def _status(module: NnueModule, positions: int) -> str:
    progress = module.progress
    speed = progress.positions_per_second
    left = timedelta(seconds=min(round((positions - progress.positions) / speed), 10**12))
    validation = "" if progress.validation_loss is None else f"  validation {progress.validation_loss:.5f}"
    rows = f"  {module.rows_moved:,.0f} rows a step" * module.config.optimizer.is_lazy
    return f"{speed:,.0f} positions/s{rows}  loss {progress.train_loss:.5f}{validation}  {left} left"


class ProgressDisplay(RunCallback):
    """A bar in a terminal; elsewhere, as in a cluster's log, a line now and then."""

    def __init__(self, positions: int) -> None:
        """`positions` are the whole run's."""
        self._positions, self._console = positions, Console()
        columns = BarColumn(), TaskProgressColumn(), TextColumn("{task.description}", markup=False)
        self._bar = Progress(*columns, console=self._console, auto_refresh=False)
        self._shown_at = -float("inf")

    def started(self, module: NnueModule) -> None:
        self._task = self._bar.add_task("", total=self._positions, completed=module.progress.positions)
        if self._console.is_terminal:
            self._bar.start()

    def advanced(self, module: NnueModule) -> None:
        pause = 0.2 if self._console.is_terminal else _SECONDS_BY_LINE
        if time.monotonic() - self._shown_at < pause and not module.trainer.should_stop:
            return
        self._shown_at, progress = time.monotonic(), module.progress
        done, status = progress.positions, _status(module, self._positions)
        if self._console.is_terminal:
            self._bar.update(self._task, completed=done, description=status, refresh=True)
        else:
            print(f"{done / self._positions:4.0%}  {done:,} positions  {status}", flush=True)

    def ended(self, module: NnueModule) -> None:
        if self._bar.live.is_started:
            self._bar.stop()

    def on_exception(self, trainer: Trainer, pl_module: LightningModule, exception: BaseException) -> None:
        if self._bar.live.is_started:
            self._bar.stop()


class Curves(RunCallback):
    """TensorBoard's training curves, against the true step. Each loss is the mean since the point before."""

    def __init__(self) -> None:
        self._data_logged_at = -float("inf")

    def started(self, module: NnueModule) -> None:
        self._logged_at, self._logged_steps = time.monotonic(), module.progress.steps
        self._losses: list[float] = []

    def advanced(self, module: NnueModule) -> None:
        progress, config, stream = module.progress, module.config, module.data.stream
        assert progress.train_loss is not None
        self._losses.append(progress.train_loss)
        due = (progress.steps - self._logged_steps) * _CURVE_POINTS >= config.run.steps or module.trainer.should_stop
        if not due and time.monotonic() - self._logged_at < _MOST_SECONDS_BY_POINT:
            return
        latest = module.schedule.clock.after(-1, config)
        metrics = {
            "train/loss": sum(self._losses) / len(self._losses),
            "train/learning_rate": learning_rate(config, latest),
            "train/lambda": min(max(score_weight(config, latest), 0), 1),
            "train/stage": progress.stage,
        }
        if config.optimizer.is_lazy:
            metrics["train/rows_moved"] = module.rows_moved
        if module.trainer.should_stop or time.monotonic() - self._data_logged_at >= _SECONDS_BY_LINE:
            self._data_logged_at, counts = time.monotonic(), stream.counts
            shares = {name: count / counts.sum() for name, count in zip(FATES, counts, strict=True) if count}
            metrics |= {f"data/{name}": value for name, value in (shares | losses(stream.files)).items()}
        module.report(metrics)
        self.started(module)
