"""The sparse kernels, against dense matrix products in float64."""

import pytest
import torch
from torch.testing import assert_close

from nnue.kernels import reference
from nnue.kernels.shapes import ABSENT


def skewed_indices(samples, slots, rows):
    """A few rows take most entries, as in chess. There are repeats, gaps, an empty sample and a full one."""
    indices = (torch.rand(samples, slots) ** 3 * rows).int()
    indices[torch.rand(samples, slots) < 0.3] = -1
    indices[0], indices[-1] = -1, rows - 1
    return indices


def as_matrix(indices, values, rows):
    factors = torch.ones(indices.shape) if values is None else values
    return torch.zeros(len(indices), rows + 1).double().scatter_add_(1, indices.long() + 1, factors.double())[:, 1:]


def dense(row_sums):
    sums, location = (each.cpu() for each in row_sums)
    return sums[location].where(location[:, None] != ABSENT, 0)


def on(device, *tensors):
    return [None if tensor is None else tensor.to(device) for tensor in tensors]


SHAPES = [(1, 1, 1, 1), (37, 5, 11, 7), (300, 32, 2000, 136), (4200, 6, 900, 8)]  # samples, slots, rows, width


@pytest.mark.parametrize("has_values", [False, True])
@pytest.mark.parametrize(("samples", "slots", "rows", "width"), SHAPES)
def test_sum_rows(backend, samples, slots, rows, width, has_values):
    indices, table = skewed_indices(samples, slots, rows), torch.randn(rows, width)
    values = torch.randn(samples, slots).where(indices >= 0, torch.nan) if has_values else None
    bias = torch.randn(width) if has_values else None
    expected = (as_matrix(indices, values, rows) @ table.double() + (bias if has_values else 0)).float()
    arguments = on(backend.device, table, indices, values, bias)
    assert_close(backend.kernels.sum_rows(*arguments).cpu(), expected, rtol=1e-5, atol=2e-5)
    assert_close(reference.sum_rows(*arguments).cpu(), expected, rtol=1e-5, atol=2e-5)


def test_int32_sums_are_exact_beyond_float32(backend):
    indices, table = skewed_indices(100, 32, 50), torch.randint(-(2**25), 2**25, (50, 8), dtype=torch.int32)
    sums = backend.kernels.sum_rows(*on(backend.device, table, indices), None, None)
    assert torch.equal(sums.cpu().double(), as_matrix(indices, None, 50) @ table.double())


@pytest.mark.parametrize(("width", "ceiling"), [(32, 127), (288, 255)])
def test_accumulate_clamps_exact_sums(backend, width, ceiling):
    indices = skewed_indices(70, 32, 400).sort(descending=True).values
    table, bias = (torch.randint(-90, 90, shape, dtype=torch.int16) for shape in [(400, width), (width,)])
    expected = (as_matrix(indices, None, 400) @ table.double() + bias).clamp(0, ceiling)
    assert 0.1 < (expected == 0).float().mean() < 0.9 and (expected == ceiling).any()
    clamped = backend.kernels.accumulate(*on(backend.device, table, indices, bias), ceiling)
    assert torch.equal(clamped.cpu(), expected.byte())


@pytest.mark.parametrize("has_values", [False, True])
@pytest.mark.parametrize(("samples", "slots", "rows", "width"), SHAPES)
def test_sum_by_row(backend, samples, slots, rows, width, has_values):
    narrow = not has_values and width % 8 == 0
    dtype = backend.kernels.gradient_type(backend.device) if narrow else torch.float32
    indices, values = skewed_indices(samples, slots, rows), torch.randn(samples, slots) if has_values else None
    padded = torch.randn(samples, width + 8).to(dtype)
    matrix = torch.cat([as_matrix(indices, values, rows), torch.ones(samples, 1)], dim=1)

    def run():
        entries = backend.kernels.sort_entries(*on(backend.device, indices, values), rows, dtype)
        return dense(backend.kernels.sum_by_row(entries, padded.to(backend.device)[:, :width]))

    first = run()
    assert_close(first, (matrix.T @ padded[:, :width].double()).float(), rtol=1e-4, atol=1e-3)
    assert torch.equal(run(), first)


def test_rows_that_are_all_equally_frequent(backend):
    indices = (torch.arange(3000 * 4).view(3000, 4) % 600).int()
    gradient = torch.randn(3000, 4)
    entries = backend.kernels.sort_entries(indices.to(backend.device), None, 600, torch.float32)
    sums = dense(backend.kernels.sum_by_row(entries, gradient.to(backend.device)))
    assert_close(sums[:600], (as_matrix(indices, None, 600).T @ gradient.double()).float(), rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("has_values", [False, True])
@pytest.mark.parametrize(
    ("samples", "slots", "rows", "width"),
    [(1, 1, 1, 1), (37, 5, 11, 7), (40, 9, 7, 600), (1100, 9, 9, 4), (1100, 2, 1, 4)],
)
def test_table_gradient(backend, samples, slots, rows, width, has_values):
    indices, gradient = skewed_indices(samples, slots, rows), torch.randn(samples, width)
    values = torch.randn(samples, slots).where(indices >= 0, torch.nan) if has_values else None
    expected = (as_matrix(indices, values, rows).T @ gradient.double()).float()
    indices, values, gradient = on(backend.device, indices, values, gradient)
    for kernels in (backend.kernels, reference):
        for deterministic in (False, True):
            found = kernels.table_gradient(indices, values, rows, gradient, deterministic)
            assert_close(found.cpu(), expected, rtol=1e-4, atol=1e-3)
    assert torch.equal(*(backend.kernels.table_gradient(indices, values, rows, gradient, True) for _ in range(2)))
