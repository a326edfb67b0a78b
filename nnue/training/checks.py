"""What is checked before a run's first step, so that no stage fails days later on a mistake that it began with."""

from collections.abc import Sequence
from math import isclose

import torch

from nnue.data.stream import Stream
from nnue.errors import UserError
from nnue.model.stored import is_same
from nnue.netfile.checkpoint import saved_description
from nnue.training.beginning import Continuity, kept
from nnue.training.config import Config
from nnue.training.loss import Loss
from nnue.training.recipe import Recipe
from nnue.training.saved import SavedRun
from nnue.training.stages import in_stage


def _loss(config: Config, device: torch.device) -> Loss:
    return Loss(config.loss, config.description, device)


def check_stages(recipe: Recipe, numbers: Sequence[int], device: torch.device) -> None:
    before = None
    for number in numbers:
        config, stream = recipe.open(number)
        with in_stage(number, len(recipe.stages)):
            _loss(config, device)
            if before:
                kept(config, stream, before, by_default=True)
        before = Continuity.of(config, stream)


def _changed(saved: SavedRun, config: Config, stream: Stream | None, device: torch.device) -> str:
    if config.description.layout and not is_same(saved_description(saved.entries), config.description):
        return "a function under model describes another net than when this run began; restore it"
    if stream is None:
        return ""
    if saved.entries["data"]["files"] != stream.fingerprints():
        names = ", ".join(name for source in config.data.all_sources for name in source.files)
        return f"the files of data.train ({names}) are not those that this run began with; restore them"
    if (users := _loss(config, device).users) and not isclose(
        saved.entries["loss_fingerprint"], users.fingerprint, rel_tol=1e-4
    ):
        return "loss.function gives other values than when this run began; restore it"
    return ""


def require_unchanged(saved: SavedRun, config: Config, stream: Stream | None, device: torch.device) -> None:
    """The settings only name files, which may have been edited. There is no `stream` for a stage that is behind us."""
    if change := _changed(saved, config, stream, device):
        raise UserError(f"{saved.path.parent}: {change}, or choose another run.dir")
