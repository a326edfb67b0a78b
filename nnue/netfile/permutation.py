"""Reordering the transformer's columns, so that the engine's sparse first layer can skip more of its inputs.

From 16 on, Stockfish skips each block of four inputs that are all zero. Evaluations don't change.
"""

from typing import NamedTuple

import numpy as np

from nnue.errors import UserError
from nnue.model.description import ACCUMULATOR_BIAS
from nnue.netfile.integer_net import IntegerNet

BLOCK = 4
_MOST_ROUNDS = 60


class Permuted(NamedTuple):
    net: IntegerNet
    zero_blocks_before: float
    zero_blocks_after: float
    """Shares of the blocks, on positions that had no part in choosing the order."""


def _zeros(net: IntegerNet, records: np.ndarray) -> np.ndarray:
    """bool [2 * positions, a side's inputs]: which are zero."""
    transformer = net.description.transformer
    zeros = np.concatenate([values[transformer] == 0 for _, values in net.layers(records)])
    return zeros.reshape(-1, transformer.size // 2)


def _zero_blocks(zeros: np.ndarray) -> float:
    return float(zeros.reshape(len(zeros), -1, BLOCK).all(axis=2).mean())


def _improve(zeros: np.ndarray, order: np.ndarray) -> bool:
    """Make the best swaps that have no block in common, as those add up exactly. Returns whether any helped."""
    ordered = zeros[order]  # [inputs, samples]
    blocks = ordered.reshape(-1, BLOCK, ordered.shape[1])
    others = np.stack([np.delete(blocks, place, axis=1).all(axis=1) for place in range(BLOCK)], axis=1)
    together = others.reshape(ordered.shape).astype(np.float32) @ ordered.T.astype(np.float32)  # [place, input there]
    change = together - together.diagonal()[:, None]
    gains, block = change + change.T, np.arange(len(order)) // BLOCK
    gains[block[:, None] >= block] = 0
    first, second = np.nonzero(gains > 0)
    taken: set[int] = set()
    for best in np.argsort(-gains[first, second], kind="stable").tolist():
        a, b = int(first[best]), int(second[best])
        if a // BLOCK not in taken and b // BLOCK not in taken:
            taken |= {a // BLOCK, b // BLOCK}
            order[[a, b]] = order[[b, a]]
    return bool(taken)


def reorder(net: IntegerNet, order: np.ndarray) -> IntegerNet:
    """The net in which each side's input n is what input `order[n]` was."""
    description, twice = net.description, np.concatenate([order, order + len(order)])
    columns = twice if description.transformer.product == "pairs" else order
    moved = {name: net.tensors[name].take(columns, axis=1) for name in (ACCUMULATOR_BIAS, *description.weight_names)}
    first = description.layers[0].weight
    return IntegerNet(description, net.tensors | moved | {first: net.tensors[first].take(twice, axis=2)}, net.comment)


def permute(net: IntegerNet, records: np.ndarray) -> Permuted:
    """Choose an order on most of `records`, starting from the better of the net's own and the sparsest inputs first."""
    if (inputs := net.description.transformer.size // 2) % BLOCK:
        raise UserError(f"--permute orders blocks of {BLOCK} inputs, but this net has {inputs} a side")
    zeros = _zeros(net, records)
    judging, choosing = np.split(zeros, [max(len(zeros) // 4, 1)])
    starts = [np.arange(zeros.shape[1]), np.argsort(-choosing.mean(axis=0), kind="stable")]
    order, by_input = max(starts, key=lambda start: _zero_blocks(choosing[:, start])), choosing.T.copy()
    for _ in range(_MOST_ROUNDS):
        if not _improve(by_input, order):
            break
    before, after = _zero_blocks(judging), _zero_blocks(judging[:, order])
    return Permuted(reorder(net, order), before, after) if after > before else Permuted(net, before, before)
