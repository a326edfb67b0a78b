"""`SparseLinear` on the CUDA kernels, by each of their ways, against dense matrix products in float64."""

import weakref
from importlib import import_module

import pytest
import torch
from torch.testing import assert_close

import nnue
from nnue.kernels.choice import Kernels
from nnue.model import sparse_linear
from tests.kernels.test_sparse import as_matrix, skewed_indices

ways = import_module("nnue.kernels.cuda.table_gradient")
pytestmark = pytest.mark.parametrize(
    "backend", ["emulated", pytest.param("cuda", marks=pytest.mark.gpu)], indirect=True
)


@pytest.fixture
def device(backend, monkeypatch):
    monkeypatch.setattr(sparse_linear, "choose_kernels", lambda need: Kernels("CUDA", "", backend.kernels))
    return backend.device


@pytest.mark.parametrize("has_values", [False, True])
@pytest.mark.parametrize(("way", "rows"), [("scanning", 11), ("atomics", 11), ("sorting", 11), ("sorting", 700)])
def test_each_way_gives_a_dense_layers_gradients(device, monkeypatch, way, rows, has_values):
    monkeypatch.setattr(ways, "_fastest", lambda *_: None if way == "sorting" else getattr(ways, f"by_{way}"))
    layer, upstream = nnue.SparseLinear(rows, 12, device=device), torch.randn(60, 12)
    indices = skewed_indices(60, 37, rows)
    values = torch.randn(60, 37).where(indices >= 0, torch.nan) if has_values else None
    matrix = as_matrix(indices, values, rows)
    outputs = layer(indices.long().to(device), values.to(device) if has_values else None)
    expected = matrix @ layer.weight.cpu().double() + layer.bias.cpu()
    assert_close(outputs.cpu(), expected.float(), rtol=1e-4, atol=1e-4)
    for _ in range(2):
        found = torch.autograd.grad(outputs, list(layer.parameters()), upstream.to(device), retain_graph=True)
        expected = (matrix.T @ upstream.double()).float(), upstream.sum(0)
        assert_close(found, expected, rtol=1e-4, atol=1e-4, check_device=False)


@pytest.mark.parametrize(
    ("wrong", "dtype"),
    [(10, torch.int32), (-2, torch.int8), (255, torch.uint8), (-300, torch.int16), (2**32 + 1, torch.int64)],
)
def test_an_index_out_of_range_is_named(device, wrong, dtype):
    layer, indices = nnue.SparseLinear(10, 4, device=device), torch.full((3, 40), 9, dtype=dtype, device=device)
    assert_close(layer(indices)[2], 40 * layer.weight[9] + layer.bias, rtol=1e-4, atol=1e-4)
    indices[1, 35] = wrong
    with pytest.raises(IndexError, match=rf"index {wrong} at \[1, 35\] is out of range"):
        layer(indices)


def test_a_kept_output_does_not_keep_the_sorted_entries(device, monkeypatch):
    monkeypatch.setattr(ways, "_MOST_SCANNED_SAMPLES", 0)
    outputs = nnue.SparseLinear(700, 12, device=device)(skewed_indices(20, 8, 700).to(device))
    plan = [weakref.ref(each.untyped_storage()) for each in outputs.grad_fn.saved_tensors[3:] if each is not None]
    assert plan and all(each() is not None for each in plan)
    outputs.sum().backward()
    assert all(each() is None for each in plan)
