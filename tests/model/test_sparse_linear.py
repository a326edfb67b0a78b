import doctest
import subprocess
import sys

import pytest
import torch
from torch.testing import assert_close

import nnue
from nnue.model import sparse_linear


@pytest.mark.parametrize("bias", [True, False])
@pytest.mark.parametrize(("shape", "width"), [((50, 7), 5), ((2, 300, 32), 64), ((3,), 1), ((0, 4), 8), ((4, 0), 8)])
def test_output_and_gradients_are_a_dense_layers(device, shape, width, bias):
    torch.manual_seed(0)
    layer = nnue.SparseLinear(200, width, bias, device=device)
    indices = torch.randint(-60, 200, shape, device=device).clamp(min=-1)
    values = torch.randn(shape, device=device, requires_grad=True)
    leaves = [*layer.parameters(), values]
    dense = (torch.nn.functional.one_hot(indices + 1, 201)[..., 1:] * values[..., None].double()).sum(-2)
    expected = (dense @ layer.weight.double() + (layer.bias if bias else 0)).float()
    actual, upstream = layer(indices, values), torch.randn_like(expected)
    assert_close(actual, expected)
    gradients = [torch.autograd.grad(each, leaves, upstream, materialize_grads=True) for each in (actual, expected)]
    assert_close(*gradients, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.bfloat16])
def test_one_index_a_row_is_an_embedding(device, dtype):
    layer = nnue.SparseLinear(10, 6, bias=False, device=device, dtype=dtype)
    indices = torch.tensor([3, 9, 3, 0], dtype=torch.int16, device=device)
    assert torch.equal(layer(indices[:, None]), layer.weight[indices.long()])
    layer(indices[:, None]).mul_(1).sum().backward()
    assert layer.weight.grad[:, 0].tolist() == [1, 0, 0, 2, 0, 0, 0, 0, 0, 1]


def test_views_and_autocast(device):
    torch.manual_seed(0)
    layer = nnue.SparseLinear(30, 8, device=device)
    indices, values = torch.randint(30, (9, 12), device=device).int(), torch.randn(9, 12, device=device)
    for part in (lambda x: x.T, lambda x: x[:, ::3], lambda x: x.flatten()[1:9].view(2, 4)):
        expected = layer(part(indices).clone(), part(values).clone())
        with torch.autocast(device):
            actual = layer(part(indices), part(values))
            gradient = torch.autograd.grad(actual.square().sum(), layer.weight)
        assert torch.equal(actual, expected)
        assert_close(gradient, torch.autograd.grad(expected.square().sum(), layer.weight))


@pytest.mark.parametrize("wrong", [10, -2, 2**32 + 1])
def test_an_index_out_of_range_is_named(device, wrong):
    with pytest.raises(IndexError, match=rf"index {wrong} at \[1, 0\] is out of range.*0 to 9"):
        nnue.SparseLinear(10, 4, device=device)(torch.tensor([[0, -1], [wrong, 9]], device=device))


def test_wrong_arguments():
    layer = nnue.SparseLinear(10, 4)
    with pytest.raises(TypeError, match="integers"):
        layer(torch.zeros(2, 3))
    with pytest.raises(ValueError, match=r"values are \[3, 2\]"):
        layer(torch.zeros(2, 3).long(), torch.ones(3, 2))
    with pytest.raises(ValueError, match="fewer than 2"):
        layer(torch.zeros(1, 1).long().expand(2**29, 1))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_dividing_by_frequency_is_an_embeddings(device, dtype):
    torch.manual_seed(0)
    layer = nnue.SparseLinear(40, 6, False, device, dtype, scale_grad_by_freq=True)
    indices, upstream = torch.randint(-1, 30, (50, 4), device=device), torch.randn(50, 6, device=device, dtype=dtype)
    rows = torch.nn.functional.embedding(
        indices % 41, torch.cat([layer.weight, layer.weight[:1]]), 40, scale_grad_by_freq=True
    )
    assert_close(*(torch.autograd.grad(each, layer.weight, upstream) for each in (layer(indices), rows.sum(1))))


@pytest.mark.parametrize("compiler", ["aot_eager", pytest.param("inductor", marks=pytest.mark.acceptance)])
def test_it_compiles_to_one_graph(device, compiler):
    torch.manual_seed(0)
    torch.compiler.reset()
    layer = nnue.SparseLinear(40, 8, device=device, scale_grad_by_freq=True)
    compiled = torch.compile(lambda *inputs: layer(*inputs).relu(), backend=compiler, fullgraph=True)
    for positions in (20, 33):
        indices = torch.randint(-1, 40, (2, positions, 5), device=device)
        values = torch.randn(indices.shape, device=device, requires_grad=True)
        outputs = compiled(indices, values), layer(indices, values).relu()
        assert_close(*outputs)
        assert_close(*(torch.autograd.grad(each.square().sum(), [*layer.parameters(), values]) for each in outputs))
    with pytest.raises(IndexError, match="out of range"):
        compiled(indices + 1, values)


def test_docstring():
    assert doctest.testmod(sparse_linear) == (0, 2)


@pytest.mark.gpu
def test_a_programs_first_backward_pass_is_silent():
    code = (
        "import torch, nnue; layer = nnue.SparseLinear(999, 8, device='cuda'); "
        "outputs = layer(torch.randint(999, (20000, 8), device='cuda')); outputs.backward(torch.ones_like(outputs))"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stderr == ""
