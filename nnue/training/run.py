"""A whole run: from settings to a folder with a net in it."""

import json
import logging
from typing import Any

from nnue.data.stream import Stream
from nnue.errors import UserError
from nnue.files import write_atomically
from nnue.kernels.choice import find_device
from nnue.netfile.checkpoint import read_checkpoint, read_net
from nnue.netfile.convert import export_net
from nnue.training.callbacks import Saving
from nnue.training.config import Config
from nnue.training.datamodule import NnueData
from nnue.training.fit import build_module, describe_data, fit
from nnue.training.folder import RunFolder
from nnue.training.module import Progress
from nnue.training.reporting import ProgressDisplay

log = logging.getLogger(__name__)


def _saved_progress(folder: RunFolder, data: NnueData) -> Progress:
    if not folder.checkpoint.exists():
        return Progress()
    checkpoint = read_checkpoint(folder.checkpoint)
    if "progress" not in checkpoint:
        raise UserError(f"{folder.checkpoint}: holds weights but no run to resume; pass it as run.start_from")
    data.load_state_dict(checkpoint[type(data).__qualname__])
    return Progress(**checkpoint["progress"])


def _summary(progress: Progress) -> dict[str, Any]:
    keys = "positions", "steps", "positions_per_second", "train_loss", "validation_loss_start", "validation_loss"
    return {key: getattr(progress, key) for key in keys}


def train(config: Config, stream: Stream, folder: RunFolder) -> bool:
    """Train or resume. Returns whether the run is finished; if not, a signal stopped it and it is saved."""
    device = find_device(config.run.device)
    data = NnueData(stream, config.run, device)
    module = build_module(config, device, resuming=folder.checkpoint.exists() or folder.net.exists())
    with folder.claimed():
        progress = _saved_progress(folder, data)
        if folder.net.exists() and (folder.summary.exists() or not folder.checkpoint.exists()):
            log.info("This run is already finished: %s", folder.net)
            return True
        if progress.steps < config.run.steps:
            folder.write_config(config)
            log.info("Run: %s, training %s", folder.path, config.model.net)
            if progress.steps:
                log.info("Resuming after %s positions", f"{progress.positions:,}")
            describe_data(stream)
            callbacks = [ProgressDisplay(), Saving(folder.checkpoint, config.run.checkpoint_seconds)]
            fit(module, data, device, folder.path, callbacks, folder.checkpoint if progress.steps else None)
            progress = module.progress
        if progress.steps < config.run.steps:
            log.info("Stopped and saved after %s positions. The same command resumes.", f"{progress.positions:,}")
            return False
        export_net(read_net(folder.checkpoint), folder.net, folder.checkpoint)
        with write_atomically(folder.summary) as file:
            file.write(json.dumps(_summary(progress), indent=2).encode() + b"\n")
        log.info("Wrote %s", folder.net)
        return True
