"""Tiles of positions that share a bucket (`tiles.cuh`), and the launcher for `sum_tiles.cu`."""

from typing import NamedTuple

import torch
from torch import Tensor

from nnue.kernels.cuda.launch import BLOCK, FOLDER, WARP, divide_up, kernel, vector_size
from nnue.kernels.shapes import Buckets


class TileSums(NamedTuple):
    """A gradient that each tile of `size` positions writes its own part of."""

    partials: Tensor  # float32 [tiles, columns]
    starts: Tensor
    size: int

    @classmethod
    def empty(cls, buckets: Buckets, size: int, columns: int) -> "TileSums":
        tiles = len(buckets.order) // size + len(buckets.starts) - 1  # each bucket may end on a short tile
        return cls(buckets.order.new_empty(tiles, columns, dtype=torch.float32), buckets.starts, size)

    def by_bucket(self) -> Tensor:
        """float32 [buckets, columns]."""
        sums = self.partials.new_empty(len(self.starts) - 1, self.partials.shape[1])
        vector, many_tiles = vector_size(sums), len(self.partials) >= 8 * len(sums)
        vectors, lanes = sums.shape[1] // vector, WARP if many_tiles else BLOCK
        kernel(FOLDER / "sum_tiles.cu", "sum_tiles", TILE=self.size, VECTOR=vector)(
            (divide_up(vectors, lanes), len(sums)), (lanes, BLOCK // lanes), self.partials, self.starts, sums, vectors
        )
        return sums
