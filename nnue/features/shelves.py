"""The stream's shelves for a device: they hand over boards there, copied on a CUDA stream of their own."""

from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from nnue.board.record import RECORD
from nnue.data.shelf import Records, Shelf
from nnue.features.batch import as_boards
from nnue.kernels.cuda.launch import kernel

_SOURCE = Path(__file__).with_name("shuffle.cu")
_WORDS = RECORD.itemsize // 8


class HostShelf(Shelf):
    def __init__(self, device: torch.device) -> None:
        self.device = device
        self._stream = torch.cuda.Stream(device, priority=-1) if device.type == "cuda" else None

    def boards(self, records: Records) -> Tensor:
        """They are whole when this returns. Call `record_stream` before using them on another stream."""
        with self._own_stream():
            return as_boards(records).to(self.device)

    def _own_stream(self) -> AbstractContextManager[object]:
        return torch.cuda.stream(self._stream) if self._stream else nullcontext()


class CardShelf(HostShelf):
    """In a GPU's memory. That leaves the CPU to the decoding, which a small net needs all of."""

    def empty(self, count: int) -> Tensor:
        with self._own_stream():
            return torch.empty(count, RECORD.itemsize, dtype=torch.uint8, device=self.device)

    def put(self, target: Tensor, records: np.ndarray) -> None:
        with self._own_stream():
            target.copy_(as_boards(records))

    def gather(self, target: Tensor, window: Tensor, key: int, first: int, threads: int) -> None:
        halves = np.array(divmod(key, 1 << 32), np.uint32).view(np.int32).tolist()
        with self._own_stream():
            launch = kernel(_SOURCE, "gather_shuffled")
            launch.over(len(target) * _WORDS, window, target, len(window), first, len(target), *halves)

    def take(self, parts: list[Tensor], places: np.ndarray) -> Tensor:
        with self._own_stream():
            return torch.cat(parts).view(torch.int64)[torch.from_numpy(places).to(self.device)].view(torch.uint8)

    def boards(self, records: Tensor) -> Tensor:
        if self._stream:
            self._stream.record_event().synchronize()
        return records
