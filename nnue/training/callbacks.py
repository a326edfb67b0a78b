"""What happens between calls: saving and stopping. None of it touches the training's state."""

import signal
import threading
import time
from pathlib import Path
from typing import Any, cast

from lightning.pytorch import Callback, LightningModule, Trainer
from lightning.pytorch.plugins.io import TorchCheckpointIO
from lightning.pytorch.utilities.exceptions import SIGTERMException

from nnue.netfile.checkpoint import read_checkpoint, write_checkpoint
from nnue.training.datamodule import NnueData
from nnue.training.module import NnueModule


def _data(trainer: Trainer) -> NnueData:
    return trainer.datamodule  # type: ignore[attr-defined]


class RunCallback(Callback):
    """Lightning's hooks, reduced to the three that a run has."""

    def started(self, module: NnueModule) -> None:
        pass

    def advanced(self, module: NnueModule) -> None:
        pass

    def ended(self, module: NnueModule) -> None:
        pass

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self.started(cast(NnueModule, pl_module))

    def on_train_batch_end(self, trainer: Trainer, pl_module: LightningModule, *_: Any, **__: Any) -> None:
        self.advanced(cast(NnueModule, pl_module))

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self.ended(cast(NnueModule, pl_module))

    def on_exception(self, trainer: Trainer, pl_module: LightningModule, exception: BaseException) -> None:
        if isinstance(exception, SIGTERMException) or _data(trainer).failed:  # both come between calls
            self.ended(cast(NnueModule, pl_module))


class Lifetime(RunCallback):
    """Prepares the step, and ends the fit after the last one, after `seconds` of timed training, or on Ctrl-C.

    Ctrl-C lets the call finish, so that the run can be saved; a second one stops at once.
    """

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self.interrupted = False

    def started(self, module: NnueModule) -> None:
        module.prepare()
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGINT, self._interrupt)  # Lightning puts the former handler back after the fit

    def advanced(self, module: NnueModule) -> None:
        progress = module.progress
        if self.interrupted or progress.steps >= module.config.run.steps or progress.timed_seconds >= self.seconds:
            module.wait()
            module.trainer.should_stop = True

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        _data(trainer).close()  # frees its windows before saving needs memory

    def _interrupt(self, *_: object) -> None:
        self.interrupted = True
        signal.signal(signal.SIGINT, signal.default_int_handler)


class Saving(RunCallback):
    """On a timer, and when the fit ends or its data fails."""

    def __init__(self, path: Path, seconds: float) -> None:
        self.path = path
        self.seconds = seconds

    def started(self, module: NnueModule) -> None:
        self._saved_at, self._saved_steps = time.monotonic(), module.progress.steps

    def advanced(self, module: NnueModule) -> None:
        if time.monotonic() - self._saved_at >= self.seconds:
            self.ended(module)

    def ended(self, module: NnueModule) -> None:
        if module.progress.steps > self._saved_steps:
            module.trainer.save_checkpoint(self.path, weights_only=False)
            self.started(module)


class CheckpointFiles(TorchCheckpointIO):
    """Streams to disk, where Lightning's own would first build the whole file in memory."""

    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None) -> None:
        write_checkpoint(checkpoint, Path(path))

    def load_checkpoint(self, path: Any, *_: Any, **__: Any) -> dict[str, Any]:
        return read_checkpoint(Path(path))
