"""Tiles of positions that share a bucket (`tiles.cuh`), and the launcher for `sum_tiles.cu`."""

from typing import NamedTuple

import torch
from torch import Tensor

from nnue.kernels.cuda.launch import BLOCK, FOLDER, divide_up, kernel
from nnue.kernels.shapes import Buckets


class TileSums(NamedTuple):
    """A gradient that each tile of `size` positions writes its own part of."""

    partials: Tensor  # float32 [tiles, columns]
    starts: Tensor
    size: int

    @classmethod
    def empty(cls, buckets: Buckets, size: int, columns: int) -> "TileSums":
        assert columns % 4 == 0
        tiles = len(buckets.order) // size + len(buckets.starts) - 1  # each bucket may end on a short tile
        return cls(buckets.order.new_empty(tiles, columns, dtype=torch.float32), buckets.starts, size)

    def by_bucket(self) -> Tensor:
        """float32 [buckets, columns]."""
        sums = self.partials.new_empty(len(self.starts) - 1, self.partials.shape[1])
        vectors = sums.shape[1] // 4
        kernel(FOLDER / "sum_tiles.cu", "sum_tiles", TILE=self.size)(
            (divide_up(vectors, BLOCK), len(sums)), (BLOCK,), self.partials, self.starts, sums, vectors
        )
        return sums
