"""Assembling the Lightning application for a config, and running it."""

import logging
import math
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import torch
from lightning.pytorch import Callback, Trainer
from lightning.pytorch.loggers import TensorBoardLogger
from lightning.pytorch.plugins.environments import LightningEnvironment
from lightning.pytorch.utilities.exceptions import SIGTERMException

from nnue.data.filters import describe_drops
from nnue.data.report import describe_files, log_notes
from nnue.data.stream import Stream
from nnue.errors import UserError, blamed
from nnue.model.initialization import initialize
from nnue.model.network import Network
from nnue.netfile.checkpoint import export_network, read_network
from nnue.netfile.convert import is_checkpoint, load_net
from nnue.training.callbacks import CheckpointFiles, Lifetime
from nnue.training.clips import clips
from nnue.training.config import Config
from nnue.training.datamodule import NnueData
from nnue.training.module import NnueModule
from nnue.training.reporting import Curves
from nnue.training.validation import Validation

log = logging.getLogger(__name__)


@contextmanager
def _gpu_memory_explained() -> Iterator[None]:
    try:
        yield
    except torch.OutOfMemoryError as error:
        raise UserError("the GPU is out of memory; lower run.batch_size, or stop what else uses it") from error


def _load_weights(network: Network, path: Path) -> None:
    """A checkpoint's floats, shared parts included, where the network has the same; else the net's values."""
    description = network.description
    if not is_checkpoint(path):
        net = load_net(path, wanted=description)
    else:
        saved, comment = read_network(path, description)
        if all(own.shape == saved.get_parameter(name).shape for name, own in network.named_parameters()):
            network.load_state_dict(saved.state_dict())
            return
        net = export_network(saved, comment)
    network.quantization.load_integers(net.tensors, net.parts)


@_gpu_memory_explained()
def build_module(config: Config, device: torch.device, resuming: bool) -> NnueModule:
    description = config.description
    with device:
        network = Network(description, config.model.factorizer, config.model.quantization_aware, clips(config))
    if not resuming and config.run.start_from:
        with blamed("run.start_from"):
            _load_weights(network, Path(config.run.start_from).expanduser())
    elif not resuming:
        initialize(network.quantization, description, config.run.seed)
    network.quantization.clip()
    return NnueModule(config, network)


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


@_gpu_memory_explained()
def fit(
    module: NnueModule,
    data: NnueData,
    device: torch.device,
    folder: Path,
    extra_callbacks: Sequence[Callback] = (),
    resume_from: Path | None = None,
    seconds: float = math.inf,
) -> None:
    """Train until the run ends, `seconds` have been timed, or a signal asks to stop. Events go to `folder`."""
    for name in ("lightning", "lightning.pytorch", "lightning.fabric"):
        logging.getLogger(name).setLevel(logging.ERROR)
    callbacks = [Lifetime(seconds), Validation(data.stream.held_out), Curves(data.stream)]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="lightning")  # advice on its own loaders, optimizers and loops
        trainer = Trainer(
            accelerator=device.type,
            devices=1 if device.index is None else [device.index],
            plugins=[CheckpointFiles(), LightningEnvironment()],
            logger=TensorBoardLogger(
                folder.absolute(),
                name="",
                version="",
                default_hp_metric=False,
                flush_secs=10,
                purge_step=data.steps and data.steps + 1,
            ),
            callbacks=[*callbacks, *extra_callbacks],
            max_epochs=-1,
            enable_checkpointing=False,
            enable_progress_bar=False,
            enable_model_summary=False,
        )
        try:
            trainer.fit(module, datamodule=data, ckpt_path=resume_from and resume_from.absolute())
        except SIGTERMException:
            pass
        finally:
            data.close()
