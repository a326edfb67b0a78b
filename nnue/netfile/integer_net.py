"""A net as an engine holds it, and the integers that the engine computes from it."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from nnue.features.walk import walk
from nnue.model.description import Description
from nnue.model.operations import Operation
from nnue.model.tensors import Parts
from nnue.netfile.arithmetic import ExactNet
from nnue.netfile.releases import release_of

DEFAULT_COMMENT = b"Trained with nnue."
POSITIONS_AT_ONCE = 64  # their accumulators stay in a CPU's cache


class Evaluation(NamedTuple):
    """int64 [positions] each, for the side to move."""

    psqt: np.ndarray
    positional: np.ndarray
    value: np.ndarray


@dataclass(frozen=True, eq=False)
class IntegerNet:
    description: Description
    tensors: dict[str, np.ndarray]
    """As `description.tensors` names, shapes and types them. They don't change once the net has evaluated."""
    comment: bytes = DEFAULT_COMMENT
    parts: dict[str, Parts] = field(default_factory=dict)
    """The floats behind the tensors, where they are known."""

    @cached_property
    def exact(self) -> ExactNet:
        return ExactNet(np, self.description, self.tensors)

    def accumulators(self, records: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """For a few positions at a time, with their buckets."""
        return ((self.exact.accumulators(indices), bucket) for indices, bucket in self._features(records))

    def layers(self, records: np.ndarray) -> Iterator[tuple[np.ndarray, dict[Operation, np.ndarray]]]:
        """For a few positions at a time, the PSQT output and every operation's values, wrapping as the engine does."""
        narrowing = release_of(self.description).narrowing
        for indices, bucket in self._features(records):
            yield self.exact.psqt(indices, bucket), self.exact.head(self.exact.accumulators(indices), bucket, narrowing)

    def evaluate(self, records: np.ndarray) -> Evaluation:
        parts = [(psqt, values[self.description.head][:, 0]) for psqt, values in self.layers(records)]
        psqt, positional = np.concatenate([np.empty((2, 0), np.int64), *parts], axis=1)
        return Evaluation(psqt, positional, self.description.value(psqt, positional))

    def _features(self, records: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for start in range(0, len(records), POSITIONS_AT_ONCE):
            yield walk(records[start : start + POSITIONS_AT_ONCE], self.description.inputs)
