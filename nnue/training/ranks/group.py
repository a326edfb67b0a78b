"""A rank among others, over `torch.distributed`."""

import hashlib
import json
import logging
import os
import socket
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from itertools import count as numbers
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor

from nnue.data.sharing import Sharing
from nnue.errors import UserError
from nnue.threads import usable_cores
from nnue.training.ranks.alone import Ranks
from nnue.training.ranks.watch import Watch

log = logging.getLogger(__name__)

PATIENCE = timedelta(hours=2)  # with a live rank, which may be parsing its data; `Watch` notices a dead one
_SECONDS_FOR_A_CAUSE = 3
_POLL_SECONDS = 0.01


def reconnected(store: Any) -> dist.Store:
    """The same store over a connection of its own, so that a thread waiting on one doesn't hold up the other."""
    return store.clone()


class Group(Ranks):
    """Tensors of a step go through NCCL if each rank has a card of its own. All else goes through gloo."""

    def __init__(self, device: torch.device, rank: int, count: int, store: dist.Store, watch: Watch) -> None:
        super().__init__(device, rank, count)
        self._store, self._watch, self._names = store, watch, numbers()
        cores = socket.gethostname(), sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else []
        card = str(torch.cuda.get_device_properties(device).uuid) if device.type == "cuda" else ""
        places, cards = zip(*self._exchange([str(cores), card]), strict=True)
        self.cores = max(usable_cores() // places.count(str(cores)), 1)
        self.require_alike(dict(self.environment))  # the copies of the upper layers must stay equal, bit for bit
        self.backend = "nccl" if len(set(cards)) == count else "gloo"
        with self._explained():
            dist.init_process_group("gloo", None, PATIENCE, count, rank, dist.PrefixStore("groups", reconnected(store)))
            self._saving: Any = dist.new_group(timeout=PATIENCE)
            self._stepping: Any = dist.new_group(timeout=PATIENCE, backend=self.backend)
        if card and self.backend == "gloo":
            log.warning("Warning: %d ranks share %d GPU(s), which is slower than one rank each", count, len(set(cards)))

    def add_up(self, tensor: Tensor) -> None:
        super().add_up(tensor)
        with self._explained():
            dist.all_reduce(tensor, group=self._stepping)

    def any(self, *flags: bool) -> list[bool]:
        found = torch.tensor(flags, dtype=torch.int32)
        with self._explained():
            dist.all_reduce(found)
        return found.bool().tolist()

    def collect(self, tensor: Tensor, lengths: Sequence[int]) -> list[Tensor]:
        parts = [tensor]
        with self._explained():
            if not self.leads:
                dist.send(tensor.contiguous(), 0, self._saving)
            for rank in range(1, self.count * self.leads):
                parts.append(tensor.new_empty(*tensor.shape[:-1], lengths[rank]))
                dist.recv(parts[-1], rank, self._saving)
        return parts

    def require_alike(self, facts: dict[str, object]) -> None:
        first, *others = self._exchange([hashlib.sha256(repr(each).encode()).hexdigest() for each in facts.values()])
        for rank, other in enumerate(others, 1):
            for name in (name for name, ours, theirs in zip(facts, first, other, strict=True) if ours != theirs):
                raise UserError(
                    f"ranks 0 and {rank} differ in {name}; all need the same model of device, libraries and files, and "
                    "a run.dir that they share"
                )

    def sharing(self) -> Sharing:
        return Sharing(self, f"data/{next(self._names)}")

    def post(self, key: str, text: str) -> None:
        with self._explained():
            self._store.set(key, text)

    def fetch(self, key: str) -> str | None:
        """The last rank to read a message deletes it."""
        with self._explained():
            if not self._store.check([key]):
                if self._watch.cause:
                    raise UserError(self._watch.cause)
                return None
            text = self._store.get(key).decode()
            if self._store.add(f"{key}/readers", 1) == self.count - 1:
                self._store.delete_key(key)
                self._store.delete_key(f"{key}/readers")
            return text

    def _exchange(self, value: object) -> list[Any]:
        """Each rank's."""
        name, own = f"exchange/{next(self._names)}", json.dumps(value)
        self.post(f"{name}/{self.rank}", own)
        values = []
        for rank in range(self.count):
            while (text := own if rank == self.rank else self.fetch(f"{name}/{rank}")) is None:
                self._watch.failed.wait(_POLL_SECONDS)
            values.append(json.loads(text))
        return values

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except torch.OutOfMemoryError:
            raise
        except RuntimeError as error:
            self._watch.failed.wait(_SECONDS_FOR_A_CAUSE)
            cause = (
                self._watch.cause or f"another rank has ended or can't be reached: {str(error).splitlines()[0]:.300}"
            )
            raise UserError(cause) from error
