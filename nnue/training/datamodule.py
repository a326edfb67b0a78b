"""The stream as Lightning sees it. One of its batches is a run of many steps, since a call costs as much as a step."""

from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing
from typing import Any, NamedTuple

import torch
from lightning.pytorch import LightningDataModule
from torch import Tensor

from nnue.data.stream import Stream
from nnue.errors import UserError
from nnue.features.batch import as_boards
from nnue.threads import ahead
from nnue.training.config import RunConfig

_POSITIONS_BY_CALL = {"cuda": 1 << 20, "cpu": 1 << 14}
_MOST_STEPS_BY_CALL = {"cuda": 256, "cpu": 8}


def steps_by_call(run: RunConfig, device: torch.device) -> int:
    """A power of two, so that a call is a whole number of CUDA graphs. The result doesn't depend on it."""
    steps = min(_POSITIONS_BY_CALL[device.type] // run.batch_size, _MOST_STEPS_BY_CALL[device.type])
    return 1 << max(steps.bit_length() - 1, 0)


class Call(NamedTuple):
    boards: Tensor  # uint8 [steps, batch size, 40]
    place: Sequence[int]  # in the stream, after these


class NnueData(LightningDataModule):
    def __init__(self, stream: Stream, run: RunConfig, device: torch.device) -> None:
        super().__init__()
        self.stream = stream
        self.run = run
        self.steps_by_call = steps_by_call(run, device)
        self.place: Sequence[int] = ()
        """After what was handed to training, not after what was read ahead."""
        self.steps = 0
        self.failed = False
        """Whether reading raised. That happens between calls, so the run can still be saved."""
        self._files = stream.fingerprints()
        self._copying = torch.cuda.Stream(device) if device.type == "cuda" else None
        self._calls: Generator[Call, None, None] | None = None

    def train_dataloader(self) -> Iterator[Call]:
        self._calls = self._read()
        return self._calls

    def transfer_batch_to_device(self, batch: Call, device: torch.device, dataloader_idx: int) -> Call:
        """It is there already."""
        self.place, self.steps = batch.place, self.steps + len(batch.boards)
        if batch.boards.is_cuda:
            batch.boards.record_stream(torch.cuda.current_stream())
        return batch

    def close(self) -> None:
        """Stop the stream's threads."""
        if self._calls is not None:
            self._calls.close()

    def state_dict(self) -> dict[str, Any]:
        return {"place": list(self.place), "steps": self.steps, "files": self._files}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        if state_dict["files"] != self._files:
            names = ", ".join(name for source in self.stream.config.all_sources for name in source.files)
            raise UserError(
                f"data.train: the files ({names}) are not those that this run began with; restore them, or choose "
                "another run.dir"
            )
        self.place, self.steps = state_dict["place"], state_dict["steps"]

    def _read(self) -> Generator[Call, None, None]:
        firsts = range(self.steps, self.run.steps, self.steps_by_call)
        sizes = (min(self.steps_by_call, self.run.steps - first) * self.run.batch_size for first in firsts)
        with closing(ahead(self._copied(sizes))) as calls:
            try:
                yield from calls
            except Exception:
                self.failed = True
                raise

    def _copied(self, sizes: Iterable[int]) -> Generator[Call, None, None]:
        """On a thread and a stream of its own: for a small net, copying takes as long as training."""
        with closing(self.stream.read(sizes, self.place)) as reads:
            for records, place in reads:
                boards = as_boards(records).unflatten(0, (-1, self.run.batch_size))
                if self._copying is not None:
                    with torch.cuda.stream(self._copying):
                        boards = boards.to(self._copying.device)
                yield Call(boards, place)
