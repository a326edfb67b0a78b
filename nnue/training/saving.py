"""When checkpoints are taken, and the thread that writes them. Training waits only while its state is copied."""

import logging
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from nnue.errors import UserError
from nnue.netfile.checkpoint import read_net, write_checkpoint
from nnue.netfile.convert import export_net, remove_net
from nnue.netfile.hazards import Overflows
from nnue.training.callbacks import RunCallback
from nnue.training.config import Config
from nnue.training.folder import RunFolder, net_beside
from nnue.training.module import NnueModule
from nnue.training.state import gathered, snapshot

log = logging.getLogger(__name__)


def export_beside(checkpoints: Sequence[Path], config: Config) -> None:
    """They hold the same. A net that the engine would overflow on is left out, and doesn't stop the run."""
    net = read_net(checkpoints[0])
    for checkpoint in checkpoints:
        try:
            export_net(net, net_beside(checkpoint, config), checkpoint, config.export.evaluator)
        except Overflows as error:
            remove_net(net_beside(checkpoint, config))
            log.warning("Warning: %s", error)


class Saving(RunCallback):
    """There is one copy of the state. The best so far waits in it for the next save, as it may change every second.

    It is written before a `last.ckpt` that counts on it, so a killed run ends with the same best.
    """

    def __init__(self, folder: RunFolder, best: Path) -> None:
        self._folder, self._best = folder, best
        self._snapshot: dict[str, Any] = {}
        self._holds_best = self._is_open = False

    def started(self, module: NnueModule) -> None:
        self._saved_at, self._saved_steps = time.monotonic(), module.progress.steps
        self._like, self._is_open = module.state_dict(), True
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="nnue-saving")
        self._buffers = self._thread.submit(self._new_buffers)

    def advanced(self, module: NnueModule) -> None:
        progress, run, stopping = module.progress, module.config.run, module.trainer.should_stop
        if is_free := self._buffers.done():
            self._buffers.result()  # raises if a write failed
        due, busy = module.ranks.any(time.monotonic() - self._saved_at >= run.checkpoint_seconds, not is_free)
        kept = progress.stage_steps % run.kept_steps == 0 and not module.is_complete
        if improved := progress.best_steps == progress.steps:
            self._take(module, is_best=True)
        if self._holds_best and not improved and (kept or stopping or (due and not busy)):
            self._submit(module, [])
            busy = True
        with_last = stopping or (due and not busy)
        if kept or with_last:
            if not improved:
                self._take(module)
            periodic = self._folder.after_positions(progress.positions)
            self._submit(module, [periodic] * kept + [self._folder.checkpoint] * with_last)
        if stopping:
            self._finish()

    def failed(self, module: NnueModule) -> None:
        """What is good is still written. Several ranks can't count on each other for that."""
        if module.ranks.count > 1 or not self._is_open:
            return
        with suppress(UserError):
            if self._holds_best:
                self._submit(module, [])
            if module.data.failed and module.progress.steps > self._saved_steps:
                self._take(module)
                self._submit(module, [self._folder.checkpoint])
            self._finish()

    def _take(self, module: NnueModule, is_best: bool = False) -> None:
        self._snapshot, self._holds_best = snapshot(module, self._buffers.result()), is_best

    def _submit(self, module: NnueModule, paths: list[Path]) -> None:
        if self._folder.checkpoint in paths:
            self._saved_at, self._saved_steps = time.monotonic(), module.progress.steps
        paths, self._holds_best = [self._best] * self._holds_best + paths, False
        is_final = module.trainer.should_stop and self._folder.checkpoint in paths
        self._buffers = self._thread.submit(self._write, module, paths, is_final)

    def _finish(self) -> None:
        self._is_open = False
        self._thread.shutdown()
        self._buffers.result()

    def _new_buffers(self) -> dict[str, Tensor]:
        """Filled, as a copy into untouched memory takes several times as long."""
        return {key: torch.zeros_like(tensor, device="cpu") for key, tensor in self._like.items()}

    def _write(self, module: NnueModule, paths: list[Path], is_final: bool) -> dict[str, Tensor]:
        checkpoint, self._snapshot = gathered(module, self._snapshot), {}
        if checkpoint:
            for path in paths:
                path.parent.mkdir(exist_ok=True)
                write_checkpoint(checkpoint, path)
            del checkpoint  # before the export needs memory
            if is_final and module.is_complete:  # its net is the stage's, or the final one
                remove_net(net_beside(paths.pop(), module.config))
            if paths:
                export_beside(paths, module.config)
        return {} if is_final else self._new_buffers()
