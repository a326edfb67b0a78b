"""A net as an engine holds it, and the integers that the engine computes from it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nnue.features.walk import walk
from nnue.model.description import ACCUMULATOR_BIAS, Description, psqt_name, weight_name
from nnue.model.operations import Dense, Operation, divide_toward_zero, evaluate

DEFAULT_COMMENT = b"Trained with nnue."
_POSITIONS_AT_ONCE = 128  # their accumulators stay in the cache


class Evaluation(NamedTuple):
    """int64 [positions] each, for the side to move."""

    psqt: np.ndarray
    positional: np.ndarray
    value: np.ndarray


def _joined(tensors: list[np.ndarray]) -> np.ndarray:
    """One table, ending in the row of zeros that the padding index, -1, selects."""
    return np.concatenate([*tensors, np.zeros_like(tensors[0][:1])])


@dataclass(frozen=True, eq=False)
class IntegerNet:
    description: Description
    tensors: dict[str, np.ndarray]
    """As `description.tensors` names, shapes and types them."""
    comment: bytes = DEFAULT_COMMENT

    def evaluate(self, records: np.ndarray) -> Evaluation:
        """In NumPy alone: this shares no arithmetic with the training kernels that it checks."""
        sets = self.description.inputs.sets
        table = _joined([self.tensors[weight_name(features)] for features in sets])
        psqt_table = _joined([self.tensors[psqt_name(features)] for features in sets])
        psqt, positional = np.empty((2, len(records)), np.int64)
        for start in range(0, len(records), _POSITIONS_AT_ONCE):
            part = slice(start, start + _POSITIONS_AT_ONCE)
            indices, _, _, bucket = walk(records[part], self.description.inputs)
            ours, theirs = psqt_table[indices, bucket[:, None]].sum(axis=2, dtype=np.int64)
            psqt[part] = divide_toward_zero(ours - theirs, 2)
            positional[part] = self._positional(table, indices, bucket)
        return Evaluation(psqt, positional, self.description.value(psqt, positional))

    def _positional(self, table: np.ndarray, indices: np.ndarray, bucket: np.ndarray) -> np.ndarray:
        accumulators = np.tile(self.tensors[ACCUMULATOR_BIAS], (2, len(bucket), 1))  # int16, wrapping as the engine's
        for slot in range((indices >= 0).sum(axis=2).max()):
            accumulators += table[indices[:, :, slot]]

        def compute(node: Operation, *x: np.ndarray) -> np.ndarray:
            if not isinstance(node, Dense):
                return node.integer(np, *x)
            products = np.einsum(
                "poi,pi->po", self.tensors[node.weight][bucket], x[0], dtype=np.int32, casting="same_kind"
            )
            return products.astype(np.int64) + self.tensors[node.bias][bucket]

        transformer = self.description.transformer
        transformed = transformer.integer(np, *accumulators.astype(np.int32))
        return evaluate(self.description.head, {transformer: transformed}, compute)[:, 0]
