"""A whole run: from its stages to a folder with a net in it."""

import gc
import json
import logging
import shutil
from contextlib import nullcontext
from pathlib import Path

import torch

from nnue.data.filters import describe_drops
from nnue.data.report import log_losses, losses
from nnue.errors import UserError
from nnue.files import write_atomically
from nnue.netfile.checkpoint import read_net
from nnue.netfile.convert import export_net
from nnue.training.beginning import begin, resume
from nnue.training.checks import check_stages, require_unchanged
from nnue.training.config import OPERATIONAL
from nnue.training.fit import fit, gpu_memory_explained
from nnue.training.folder import RunFolder
from nnue.training.module import NnueModule
from nnue.training.ranks.alone import Ranks
from nnue.training.recipe import Recipe
from nnue.training.reporting import ProgressDisplay, describe_data
from nnue.training.saved import Progress, read_run
from nnue.training.saving import Saving, export_beside
from nnue.training.settings import settings_of
from nnue.training.stopping import Stop

log = logging.getLogger(__name__)


class _Run:
    def __init__(self, recipe: Recipe, folder: RunFolder, ranks: Ranks, stop: Stop) -> None:
        self.recipe, self.folder, self.ranks, self.stop = recipe, folder, ranks, stop
        self.count, self.net = len(recipe.stages), folder.net(recipe.stages[0])
        self.progress = read_run(folder.checkpoint).progress if folder.checkpoint.exists() else Progress()

    @property
    def is_between_stages(self) -> bool:
        progress = self.progress
        return progress.stage < self.count and progress.stage_steps >= self.recipe.stages[progress.stage - 1].run.steps

    def is_finished(self) -> bool:
        folder = self.folder
        if self.net.exists() and not folder.checkpoint.exists():
            if self.count > folder.saved_stage_count():
                raise UserError(f"{folder.checkpoint} is missing, so no stage can be appended; restore it")
            return True
        summary = folder.read_summary()
        return self.net.exists() and summary.get("positions") == self.progress.positions == self.recipe.positions

    def check(self) -> None:
        stage, ahead = self.progress.stage, range(self.progress.stage + self.is_between_stages, self.count + 1)
        if self.progress.steps:
            stream = None if self.is_between_stages else self.recipe.open(stage)[1]
            require_unchanged(
                read_run(self.folder.checkpoint), self.recipe.stages[stage - 1], stream, self.ranks.device
            )
        check_stages(self.recipe, ahead, self.ranks.device)
        settings = [
            [each for each in settings_of(stage).items() if each[0] not in OPERATIONAL] for stage in self.recipe.stages
        ]
        timing = [(each.run.validate_every, each.run.checkpoint_positions) for each in self.recipe.stages]
        files = [self.recipe.open(number)[1].fingerprints() for number in ahead]
        self.ranks.require_alike(
            {"their settings": (settings, timing), "their data": files, "last.ckpt": self.progress}
        )

    def train_stage(self) -> None:
        module, folder = self._module(), self.folder
        config, stream, stage = module.config, module.data.stream, module.progress.stage
        if self.ranks.leads:
            folder.write_config(self.recipe.stages)
        net = "a custom net" if config.model.is_custom else config.model.net
        log.info("Run: %s, training %s%s", folder.path, net, f", stage {stage} of {self.count}" * (self.count > 1))
        describe_data(stream)
        display = [ProgressDisplay(self.recipe.positions)] * self.ranks.leads
        fit(module, folder.path, self.stop, [*display, Saving(folder, folder.best(stage, self.count))])
        self.progress = module.progress
        log.info(f"Of {stream.counts.sum():,} positions read: {describe_drops(stream.counts)}")
        log_losses(stream.files)

    def finish(self) -> None:
        progress, (config, stream) = self.progress, self.recipe.open(self.count)
        self.folder.write_config(self.recipe.stages)
        export_net(read_net(self.folder.checkpoint), self.net, self.folder.checkpoint, config.export.evaluator)
        summary = progress.result | {
            "positions_per_second": progress.positions_per_second,
            "validation_loss_start": progress.validation_loss_start,
            "skipped": losses(stream.files),
            "stages": [*progress.earlier_stages, progress.result],
        }
        with write_atomically(self.folder.summary) as file:
            file.write(json.dumps(summary, indent=2).encode() + b"\n")
        log.info("Wrote %s", self.net)

    def _module(self) -> NnueModule:
        progress, ranks = self.progress, self.ranks
        if self.is_between_stages:
            return begin(*self.recipe.open(progress.stage + 1), ranks, progress.in_next_stage(), self._keep_stage())
        if progress.steps:
            return resume(*self.recipe.open(progress.stage), ranks, read_run(self.folder.checkpoint))
        return begin(*self.recipe.open(1), ranks, progress)

    def _keep_stage(self) -> Path:
        """Copy `last.ckpt` before the next stage replaces it. That stage starts from the copy, resumed or not."""
        stage = self.progress.stage
        path = self.folder.after_stage(stage)
        if self.ranks.leads:
            path.parent.mkdir(exist_ok=True)
            with write_atomically(path) as copy, self.folder.checkpoint.open("rb") as original:
                shutil.copyfileobj(original, copy)
            export_beside([path], self.recipe.stages[stage - 1])
        self.ranks.require_alike({})
        gc.collect()  # the stage before
        torch.cuda.empty_cache()
        return path


@gpu_memory_explained()
def train(recipe: Recipe, folder: RunFolder, ranks: Ranks, deadline: float) -> bool:
    """Train or resume. Returns whether the run is finished; if not, a signal or the deadline stopped it, saved."""
    stop = Stop(deadline)
    with folder.claimed() if ranks.leads else nullcontext(), stop.listening():
        run = _Run(recipe, folder, ranks, stop)
        run.check()
        if all(ranks.any(run.is_finished())):
            log.info("This run is already finished: %s", run.net)
            return True
        while run.progress.positions < recipe.positions:
            if stop.is_agreed:
                log.info(
                    "Stopped and saved after %s positions. The same command resumes.", f"{run.progress.positions:,}"
                )
                return False
            run.train_stage()
        if ranks.leads:
            run.finish()
        return True
