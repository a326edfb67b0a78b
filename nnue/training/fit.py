"""Running one stage as a Lightning application."""

import errno
import logging
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import torch
from lightning.pytorch import Callback, Trainer
from lightning.pytorch.loggers import TensorBoardLogger
from lightning.pytorch.plugins.environments import LightningEnvironment
from lightning.pytorch.utilities.exceptions import SIGTERMException

from nnue.errors import UserError
from nnue.training.module import NnueModule
from nnue.training.pace import Pace
from nnue.training.reporting import Curves
from nnue.training.stopping import Lifetime, Stop
from nnue.training.validation import Validation


@contextmanager
def gpu_memory_explained() -> Iterator[None]:
    try:
        yield
    except torch.OutOfMemoryError as error:
        raise UserError("the GPU is out of memory; lower run.batch_size, or stop what else uses it") from error


@contextmanager
def _event_errors_explained(folder: Path) -> Iterator[None]:
    """TensorBoard's thread prints a failed write, and raises it again at the next event, without the file's name."""
    before = threading.excepthook
    threading.excepthook = lambda failure: None if issubclass(failure.exc_type, OSError) else before(failure)
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        raise UserError(f"{folder}: can't be written: {error.strerror}") from error
    finally:
        threading.excepthook = before


def fit(module: NnueModule, folder: Path, stop: Stop, callbacks: Sequence[Callback]) -> None:
    """Train to the stage's end, or until `stop`. Events go to `folder`."""
    for name in ("lightning", "lightning.pytorch", "lightning.fabric"):
        logging.getLogger(name).setLevel(logging.ERROR)
    device, steps = module.ranks.device, module.progress.steps
    with warnings.catch_warnings(), _event_errors_explained(folder), suppress(SIGTERMException):
        warnings.filterwarnings("ignore", module="lightning")  # advice on its own loaders, optimizers and loops
        logger = module.ranks.leads and TensorBoardLogger(
            folder.absolute(),
            name="",
            version="",
            default_hp_metric=False,
            flush_secs=10,
            purge_step=steps and steps + 1,
        )
        trainer = Trainer(  # for one device on each rank too: a strategy for several would average the ranks' columns
            accelerator=device.type,
            devices=1 if device.index is None else [device.index],
            plugins=[LightningEnvironment()],
            logger=logger,
            callbacks=[Lifetime(stop), Validation(), Curves(), Pace(), *callbacks],
            max_epochs=-1,
            enable_checkpointing=False,
            enable_progress_bar=False,
            enable_model_summary=False,
        )
        try:
            trainer.fit(module, datamodule=module.data)
        finally:
            module.data.close()
