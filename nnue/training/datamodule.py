"""The stream as Lightning sees it. One of its batches is a run of many steps, since a call costs as much as a step."""

import time
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from typing import Any, NamedTuple

import torch
from lightning.pytorch import LightningDataModule
from torch import Tensor

from nnue.board.record import RECORD
from nnue.data.stream import Stream
from nnue.errors import UserError, cause_of
from nnue.features.shelves import CardShelf, HostShelf
from nnue.kernels.choice import is_nvidia
from nnue.threads import ahead
from nnue.training.config import Config, RunConfig
from nnue.training.ranks.alone import Ranks

_POSITIONS_BY_CALL = {"cuda": 1 << 20, "cpu": 1 << 16}
_MOST_STEPS_BY_CALL = {"cuda": 256, "cpu": 8}
_SMALL_TABLE = 48_000_000  # weights
_WINDOWS_SHARE = 0.08  # of the card's memory


def steps_by_call(run: RunConfig, device: torch.device) -> int:
    """A power of two, so that a call is a whole number of CUDA graphs. The result doesn't depend on it."""
    steps = min(_POSITIONS_BY_CALL[device.type] // run.batch_size, _MOST_STEPS_BY_CALL[device.type])
    return 1 << max(steps.bit_length() - 1, 0)


def _shelf(config: Config, ranks: Ranks) -> HostShelf:
    """The card's, if its windows are small there and a rank's net so small that the loader may be the limit."""
    device, description = ranks.device, config.description
    if not is_nvidia(device) or description.inputs.rows * description.transformer.width > _SMALL_TABLE * ranks.count:
        return HostShelf(device)
    room = _WINDOWS_SHARE * torch.cuda.get_device_properties(device).total_memory
    return (CardShelf if 2 * RECORD.itemsize * config.data.shuffle_positions <= room else HostShelf)(device)


class Call(NamedTuple):
    boards: Tensor  # uint8 [steps, batch size, 40]
    place: Sequence[int]  # in the stream, after these


class NnueData(LightningDataModule):
    """For one stage."""

    def __init__(self, stream: Stream, config: Config, ranks: Ranks) -> None:
        super().__init__()
        self.stream, self.run, self.ranks = stream, config.run, ranks
        self.place: Sequence[int] = ()
        """After what was handed to training, not after what was read ahead."""
        self.steps = 0
        self.waited_seconds = 0.0
        self.failed = False
        """Whether reading raised. That happens between calls, so the run can still be saved."""
        self._files = stream.fingerprints()
        self._sharing = ranks.sharing()
        self.shelf = _shelf(config, ranks)
        self._calls: Generator[Call, None, None] | None = None

    def train_dataloader(self) -> Iterator[Call]:
        self._calls = self._read()
        return self._calls

    def transfer_batch_to_device(self, batch: Call, device: torch.device, dataloader_idx: int) -> Call:
        """It is there already, but holds only the positions that this rank decoded."""
        self.place, self.steps = batch.place, self.steps + len(batch.boards)
        if batch.boards.is_cuda:
            batch.boards.record_stream(torch.cuda.current_stream())
        self.ranks.add_up(batch.boards.view(torch.int64))
        return batch

    def close(self) -> None:
        """Stop the stream's threads."""
        if self._sharing:
            self._sharing.closed.set()
        if self._calls is not None:
            self._calls.close()

    def state_dict(self) -> dict[str, Any]:
        return {"place": list(self.place), "steps": self.steps, "files": self._files}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.place, self.steps = state_dict["place"], state_dict["steps"]

    def _sizes(self, done: int) -> Iterator[int]:
        """A call also ends where a checkpoint is to be kept."""
        intervals = steps_by_call(self.run, self.ranks.device), self.run.kept_steps, self.run.steps
        while done < self.run.steps:
            steps = min(interval - done % interval for interval in intervals)
            done += steps
            yield steps * self.run.batch_size

    def _read(self) -> Generator[Call, None, None]:
        with closing(ahead(self._copied(self._sizes(self.steps)))) as calls:
            while call := self._next(calls):
                yield call

    def _next(self, calls: Iterator[Call]) -> Call | None:
        started = time.perf_counter()
        try:
            return next(calls, None)
        except Exception as error:
            self.failed = True
            if isinstance(error, UserError | OSError | MemoryError | torch.OutOfMemoryError):
                raise
            raise UserError(f"a thread of the loader failed: {cause_of(error)}") from error
        finally:
            self.waited_seconds += time.perf_counter() - started

    def _copied(self, sizes: Iterator[int]) -> Generator[Call, None, None]:
        with closing(self.stream.read(sizes, self.place, self.shelf, self._sharing)) as reads:
            for records, place in reads:
                yield Call(self.shelf.boards(records).unflatten(0, (-1, self.run.batch_size)), place)
