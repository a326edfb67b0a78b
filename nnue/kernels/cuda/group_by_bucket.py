"""Launcher for `group_by_bucket.cu`."""

import torch
from torch import Tensor

from nnue.kernels.cuda.launch import FOLDER, kernel
from nnue.kernels.shapes import Buckets


def group_by_bucket(bucket: Tensor, buckets: int) -> Buckets:
    """`bucket` is int64, and below `buckets`, which is at most 256."""
    order, starts = torch.empty_like(bucket), bucket.new_empty(buckets + 1, dtype=torch.int32)
    kernel(FOLDER / "group_by_bucket.cu", "group_by_bucket")((1,), (1024,), bucket, order, starts, len(bucket), buckets)
    return Buckets(bucket, order, starts)
