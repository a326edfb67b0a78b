"""A run's stages with their data, which is opened once, and only for stages that need it."""

from collections.abc import Sequence

from nnue.data.stream import Stream
from nnue.training.clips import clips
from nnue.training.config import Config
from nnue.training.stages import in_stage


class Recipe:
    def __init__(self, stages: Sequence[Config]) -> None:
        self.stages = stages
        self._streams: dict[str, Stream] = {}

    @property
    def positions(self) -> int:
        return sum(each.run.steps * each.run.batch_size for each in self.stages)

    def open(self, number: int) -> tuple[Config, Stream]:
        """A stage, from 1, with its net and files checked."""
        config = self.stages[number - 1]
        key = repr((config.data, config.run.seed))
        with in_stage(number, len(self.stages)):
            clips(config)
            if key not in self._streams:
                self._streams[key] = Stream(config.data, config.run.seed)
        return config, self._streams[key]
