"""A description's head on the CPU kernels: one batch forward, and then backward."""

from collections.abc import Mapping

import numpy as np

from nnue.kernels.cpu.dense import add_to, multiply, outer_sums
from nnue.kernels.cpu.formulas import apply, passed_back
from nnue.model.description import Description
from nnue.model.elementwise import Elementwise
from nnue.model.operations import FLOAT, Dense, Operation, Slice, evaluate

_ALL = slice(None)


class CpuHead:
    """Arrays are [positions, size], with the positions sorted by bucket. `starts` is as in `Buckets`."""

    def __init__(
        self, description: Description, tensors: Mapping[str, np.ndarray], products: np.ndarray, starts: np.ndarray
    ) -> None:
        self._description, self._tensors, self._starts = description, tensors, starts
        first = description.layers[0]
        self.values: dict[Operation, np.ndarray] = {first: self._add_bias(first, products)}
        evaluate(description.head, self.values, self._forward)

    def backward(self, gradients: dict[Operation, np.ndarray]) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """Uses up the float32 `gradients` of some values. Gives that of the products, and each tensor's by bucket."""
        found, first = {}, self._description.layers[0]

        def add(node: Operation, gradient: np.ndarray, columns: slice = _ALL) -> None:
            if node not in gradients and gradient.flags.owndata and gradient.shape[1] == node.size:
                gradients[node] = gradient
                return
            if node not in gradients:
                gradients[node] = np.zeros((len(gradient), node.size), np.float32)
            add_to(gradients[node][:, columns], gradient)

        for node in reversed(self.values):
            above = gradients.pop(node)
            if isinstance(node, Dense):
                starts = self._starts_of(node)
                found[node.bias] = outer_sums(np.ones((len(above), 1), np.float32), above, starts)
                above = above if node.divisor == 1 else above / np.float32(node.divisor)
                if node is not first:
                    found[node.weight] = outer_sums(above, self.values[node.source], starts)
                    add(node.source, multiply(above, self._tensors[node.weight].astype(np.float32), starts))
            elif isinstance(node, Elementwise):
                inputs = [self.values[source] for source in node.inputs]
                for source, slope in zip(node.inputs, node.slopes, strict=True):
                    gradients[source] = passed_back(slope, inputs, above, gradients.get(source))
            elif isinstance(node, Slice):
                add(node.source, above, slice(node.start, node.stop))
            else:
                for source, part in zip(node.inputs, np.split(above, [node.inputs[0].size], axis=1), strict=True):
                    add(source, part)
        return above, found

    def _forward(self, node: Operation, *x: np.ndarray) -> np.ndarray:
        if isinstance(node, Dense):
            weight = self._tensors[node.weight].astype(np.float32 if node.weight_type == FLOAT else np.int32)
            return self._add_bias(node, multiply(x[0], weight.mT, self._starts_of(node)))
        if isinstance(node, Elementwise):
            return apply(node.formula, x, node.is_float)
        return np.ascontiguousarray(node.exact(np, *x))

    def _add_bias(self, layer: Dense, products: np.ndarray) -> np.ndarray:
        bias = self._tensors[layer.bias].astype(np.float32 if layer.is_float else np.int32)
        return apply(layer.formula, [products, bias.repeat(np.diff(self._starts_of(layer)), axis=0)], layer.is_float)

    def _starts_of(self, layer: Dense) -> np.ndarray:
        return self._starts if layer.bucketed else self._starts[[0, -1]]
