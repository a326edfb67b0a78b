"""A whole run: from settings to a folder with a net in it."""

import json
import logging
from math import isclose
from typing import Any

from nnue.data.filters import describe_drops
from nnue.data.report import log_losses, losses
from nnue.data.stream import Stream
from nnue.errors import UserError
from nnue.files import write_atomically
from nnue.kernels.choice import find_device
from nnue.model.stored import is_same
from nnue.netfile.checkpoint import read_checkpoint, read_net, saved_description
from nnue.netfile.convert import export_net
from nnue.training.callbacks import Saving
from nnue.training.config import Config
from nnue.training.datamodule import NnueData
from nnue.training.fit import build_module, describe_data, fit
from nnue.training.folder import RunFolder
from nnue.training.module import NnueModule, Progress
from nnue.training.reporting import ProgressDisplay

log = logging.getLogger(__name__)


def _require_same_functions(checkpoint: dict[str, Any], module: NnueModule, folder: RunFolder) -> None:
    """The settings only name the user's functions, whose files may have been edited."""
    description, users = module.network.description, module.loss.users
    if description.layout and not is_same(saved_description(checkpoint), description):
        changed = "a function under model describes another net"
    elif users and not isclose(checkpoint["loss_fingerprint"], users.fingerprint, rel_tol=1e-4):
        changed = "loss.function gives other values"
    else:
        return
    raise UserError(f"{folder.path}: {changed} than when this run began; restore it, or choose another run.dir")


def _saved_progress(folder: RunFolder, data: NnueData, module: NnueModule) -> Progress:
    if not folder.checkpoint.exists():
        return Progress()
    checkpoint = read_checkpoint(folder.checkpoint)
    if "progress" not in checkpoint:
        raise UserError(f"{folder.checkpoint}: holds weights but no run to resume; pass it as run.start_from")
    _require_same_functions(checkpoint, module, folder)
    data.load_state_dict(checkpoint[type(data).__qualname__])
    return Progress(**checkpoint["progress"])


def _summary(progress: Progress) -> dict[str, Any]:
    keys = "positions", "steps", "positions_per_second", "train_loss", "validation_loss_start", "validation_loss"
    return {key: getattr(progress, key) for key in keys}


def train(config: Config, stream: Stream, folder: RunFolder) -> bool:
    """Train or resume. Returns whether the run is finished; if not, a signal stopped it and it is saved."""
    device = find_device(config.run.device)
    data, net = NnueData(stream, config.run, device), folder.net(config.model.is_custom)
    module = build_module(config, device, resuming=folder.checkpoint.exists() or net.exists())
    with folder.claimed():
        progress = _saved_progress(folder, data, module)
        if net.exists() and (folder.summary.exists() or not folder.checkpoint.exists()):
            log.info("This run is already finished: %s", net)
            return True
        if progress.steps < config.run.steps:
            folder.write_config(config)
            log.info(
                "Run: %s, training %s", folder.path, "a custom net" if config.model.is_custom else config.model.net
            )
            if progress.steps:
                log.info("Resuming after %s positions", f"{progress.positions:,}")
            describe_data(stream)
            callbacks = [ProgressDisplay(), Saving(folder.checkpoint, config.run.checkpoint_seconds)]
            fit(module, data, device, folder.path, callbacks, folder.checkpoint if progress.steps else None)
            progress = module.progress
            log.info(f"Of {stream.counts.sum():,} positions read: {describe_drops(stream.counts)}")
            log_losses(stream.files)
        if progress.steps < config.run.steps:
            log.info("Stopped and saved after %s positions. The same command resumes.", f"{progress.positions:,}")
            return False
        export_net(read_net(folder.checkpoint), net, folder.checkpoint, config.export.evaluator)
        with write_atomically(folder.summary) as file:
            file.write(json.dumps(_summary(progress) | {"skipped": losses(stream.files)}, indent=2).encode() + b"\n")
        log.info("Wrote %s", net)
        return True
