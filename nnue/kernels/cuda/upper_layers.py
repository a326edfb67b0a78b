"""Launcher for `upper_layers.cu`."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from nnue.kernels.cuda.launch import C_TYPES, FOLDER, kernel
from nnue.kernels.cuda.tiles import TileSums
from nnue.kernels.shapes import Buckets

_SHARED_BYTES = 48 << 10  # what every card gives a block


class Program(NamedTuple):
    """A head and a loss, as `upper_layers.cu` takes them."""

    header: str
    sums: int  # floats that a tile writes
    layer_shapes: tuple[tuple[int, int], ...]  # outputs and inputs of what passes through shared memory

    def shared_bytes(self, tile: int) -> int:
        return 4 * max(
            max((outputs + inputs + 1) * (tile + 4), outputs * inputs) for outputs, inputs in self.layer_shapes
        )


def upper_layers(
    program: Program,
    tensors: Sequence[Tensor],
    products: Tensor,
    psqt_sums: Tensor | None,
    targets: Tensor,
    buckets: Buckets,
    psqt_gradient: Tensor,
    logits: Tensor | None = None,
    slopes: tuple[Tensor | None, Tensor | None] = (None, None),
) -> tuple[Tensor, Tensor, Callable[[], Tensor]]:
    """Run the head and the loss forward and backward, and write `psqt_gradient` and any `logits`.

    `slopes`, with respect to the output and the logits, replace those of the built-in loss.
    Returns the int32 [positions, 2] raw outputs, the products' gradient, and a function that gives the
    [buckets, program.sums] loss and gradients.
    """
    tile = next((size for size in (128, 64) if program.shared_bytes(size) <= _SHARED_BYTES), 32)
    positions, sums = len(products), TileSums.empty(buckets, tile, program.sums)
    raw_outputs, product_gradient = (
        products.new_empty(positions, 2, dtype=torch.int32),
        torch.empty_like(products, dtype=torch.float32),
    )
    kernel(
        FOLDER / "upper_layers.cu", "upper_layers", program.header, TILE=tile, GRADIENT=C_TYPES[psqt_gradient.dtype]
    )(
        (len(sums.partials),),
        (tile,),
        *(products, psqt_sums, targets, buckets.order, buckets.starts),
        *(raw_outputs, product_gradient, psqt_gradient, sums.partials, logits, *slopes),
        *(positions, psqt_gradient.stride(0) // 8),
        *tensors,
        shared_bytes=program.shared_bytes(tile),
    )
    return raw_outputs, product_gradient, sums.by_bucket
