"""What a checkpoint holds of a run, beside its net."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import torch

from nnue.errors import UserError
from nnue.netfile.checkpoint import read_checkpoint, saved_description


@dataclass
class Progress:
    """Of the whole run. Lightning's own counters count calls, not steps."""

    steps: int = 0
    positions: int = 0
    earlier_stages: list[dict[str, Any]] = field(default_factory=list)
    """The `result` of each."""
    train_loss: float | None = None
    """The mean over the last call that the device has finished."""
    validation_loss_start: float | None = None
    validation_loss: float | None = None
    best_validation_loss: float | None = None
    """In this stage."""
    best_steps: int = 0
    timed_positions: int = 0
    """With `timed_seconds`: all since the first call of each start, validation and saving included."""
    timed_seconds: float = 0.0
    first_call_rate: float = 0.0

    @property
    def stage(self) -> int:
        """From 1."""
        return len(self.earlier_stages) + 1

    @property
    def stage_steps(self) -> int:
        return self.steps - (self.earlier_stages[-1]["steps"] if self.earlier_stages else 0)

    @property
    def positions_per_second(self) -> float:
        return self.timed_positions / self.timed_seconds if self.timed_positions else self.first_call_rate

    @property
    def result(self) -> dict[str, Any]:
        keys = "positions", "steps", "train_loss", "validation_loss", "best_validation_loss"
        return {key: getattr(self, key) for key in keys}

    def in_next_stage(self) -> "Progress":
        earlier = [*self.earlier_stages, self.result]
        return replace(self, earlier_stages=earlier, validation_loss=None, best_validation_loss=None)


class SavedRun(NamedTuple):
    path: Path
    entries: dict[str, Any]
    progress: Progress


def _migrate(checkpoint: dict[str, Any]) -> None:
    """Formats 1 and 2 had one stage."""
    run, schedule = checkpoint["config"]["run"], checkpoint["schedule"]
    step, size, steps = schedule.pop("step"), run["batch_size"], -(-run["positions"] // run["batch_size"])
    schedule |= {"clock": [step, step * size, steps, steps * size], "updates": step}
    checkpoint["config"]["optimizer"]["frozen"] = []
    checkpoint["state_dict"]["seen_rows"] = torch.zeros(saved_description(checkpoint).inputs.rows, dtype=torch.bool)
    checkpoint |= {"data": checkpoint.pop("NnueData"), "environment": {}}


def read_run(path: Path) -> SavedRun:
    checkpoint = read_checkpoint(path)
    if "progress" not in checkpoint:
        raise UserError(f"{path}: holds weights but no run to resume; pass it as run.start_from")
    if checkpoint["nnue"]["format_version"] < 3:
        _migrate(checkpoint)
    return SavedRun(path, checkpoint, Progress(**checkpoint["progress"]))
