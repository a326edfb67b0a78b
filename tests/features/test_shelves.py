from itertools import repeat

import pytest
import torch

from nnue.data.config import DataConfig, SourceConfig
from nnue.data.stream import Stream
from nnue.features.batch import as_boards
from nnue.features.shelves import CardShelf
from tests.support.games import write_binpack


@pytest.mark.parametrize("backend", ["emulated", pytest.param("cuda", marks=pytest.mark.gpu)], indirect=True)
@pytest.mark.parametrize("sizes", [[5], [70_000], [90_000, 700]])
def test_a_card_shuffles_as_the_host_does(backend, sample_records, tmp_path, sizes):
    """From a place shortly before a window's end."""
    files = [str(write_binpack(tmp_path / f"{size}.binpack", sample_records[:size])) for size in sizes]
    stream = Stream(DataConfig(sources=[SourceConfig(files=[each], weight=1) for each in files], validation_share=0), 3)
    ((_, place),), shelf = stream.read([48_000 * len(sizes)]), CardShelf(backend.device)
    found, expected = (list(stream.read(repeat(1111, 4), place, each)) for each in (shelf, None))
    for (records, after), (wanted, wanted_after) in zip(found, expected, strict=True):
        assert torch.equal(shelf.boards(records).cpu(), as_boards(wanted)) and after == wanted_after
