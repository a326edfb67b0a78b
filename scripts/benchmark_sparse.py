"""Time `nnue.SparseLinear` beside `torch.nn.EmbeddingBag`, forward and backward, on both sides' real indices.

python scripts/benchmark_sparse.py games.binpack
"""

import argparse
import time
from collections.abc import Callable
from math import ceil
from statistics import median

import torch
from torch import Tensor

import nnue

HALF_KA, THREATS = "halfka_v2_hm", "threats19+pawn_pairs+halfka_v2_hm"
CASES = [(HALF_KA, 16384, 1024), (HALF_KA, 16384, 3072), (THREATS, 16384, 1024), (HALF_KA, 16384, 100)]
CASES += [(HALF_KA, 2048, 1024), (HALF_KA, 2048, 256), (HALF_KA, 256, 256), (HALF_KA, 16, 256)]
_SECONDS_BY_ROUND = 0.05


def milliseconds(layer: Callable[..., Tensor], *inputs: Tensor | None) -> float:
    """From the host, launches included: the median of five rounds."""
    upstream, parameters = torch.randn_like(layer(*inputs)), list(layer.parameters())  # type: ignore[attr-defined]

    def one_round(calls: int) -> float:
        started = time.perf_counter()
        for _ in range(calls):
            torch.autograd.grad(layer(*inputs), parameters, upstream)
        upstream[0, 0].item()
        return (time.perf_counter() - started) / calls

    one_round(1)
    calls = ceil(_SECONDS_BY_ROUND / one_round(2))
    return 1000 * median(one_round(calls) for _ in range(5))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data")
    data = nnue.DataConfig(train=[parser.parse_args().data], shuffle_positions=1_000_000)
    loaders = {features: nnue.Loader(data, features=features.split("+")) for features in (HALF_KA, THREATS)}
    batches = {features: next(iter(loader)).indices for features, loader in loaders.items()}
    for features, positions, width in CASES:
        rows, device = loaders[features].num_features, loaders[features].device
        indices = batches[features][:, :positions].flatten(0, 1)
        indices = indices[:, : int((indices >= 0).sum(1).max())].contiguous()
        present, values = indices >= 0, (indices >= 0).float()
        ours = [nnue.SparseLinear(rows, width, device=device, deterministic=each) for each in (True, False)]
        bag = torch.nn.EmbeddingBag(rows, width, mode="sum", device=device)
        offsets = (present.sum(1).cumsum(0) - present.sum(1)).int()  # it is given no padding
        times = [
            *(milliseconds(layer, indices, values) for layer in ours),
            milliseconds(bag, indices[present], offsets, values[present]),
        ]
        names = "SparseLinear", "not deterministic", "EmbeddingBag"
        shown = ", ".join(f"{name} {each:.2f} ms" for name, each in zip(names, times, strict=True))
        print(f"{features}, {positions} positions, width {width}: {shown}", flush=True)


if __name__ == "__main__":
    main()
