import numba
import numpy as np
import pytest
import torch

from nnue.kernels import cpu, reference
from nnue.kernels.cpu.rows import add_rows


@numba.njit
def call(total, start, matrix, rows, factors):
    add_rows(total, start, matrix, rows, factors)


@pytest.mark.parametrize("dtype", [np.int16, np.int32, np.float32])
def test_every_width_is_summed_and_nothing_beside_it_is_written(dtype):
    random = np.random.default_rng(0)
    matrix, rows = random.integers(-9, 9, (7, 300)).astype(dtype), np.array([3, -1, 0, 3, 6], np.int32)
    factors = random.integers(-5, 5, 10).astype(dtype)[::2]
    for width in range(290):
        found = random.integers(-9, 9, 300).astype(dtype)
        expected = found.copy()
        expected[5 : 5 + width] += (factors * (rows >= 0)) @ matrix[rows, 1 : 1 + width]
        call(found[5 : 5 + width], found[5 : 5 + width], matrix[:, 1:], rows, factors)
        assert np.array_equal(found, expected), width


def test_the_tables_gradient_has_the_same_bits_on_any_number_of_threads():
    random = torch.Generator().manual_seed(0)
    indices = torch.randint(-1, 500, (5000, 32), generator=random, dtype=torch.int32)
    values, gradient = torch.randn(5000, 32, generator=random), torch.randn(5000, 200, generator=random)
    before, found = torch.get_num_threads(), []
    for threads in (1, 3, 4):
        torch.set_num_threads(threads)
        found.append(cpu.table_gradient(indices, values, 501, gradient, True))
    torch.set_num_threads(before)
    assert all(torch.equal(found[0], other) for other in found[1:])
    expected = reference.table_gradient(indices, values.double(), 501, gradient.double(), True)
    torch.testing.assert_close(found[0].double(), expected, atol=1e-3, rtol=0)
