"""Noticing that another rank has failed. Without it, a GPU would wait for that rank for ever."""

import os
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from subprocess import Popen

import torch.distributed as dist

_TICK_SECONDS = 0.25
# In ticks, so that a job which is suspended as a whole doesn't take its ranks for dead.
_SILENT_TICKS = 480
_GRACE_TICKS = 80
_FAILURE = "failure"


class Watch(threading.Thread):
    """Each rank follows the next one's pulse, and whoever learns of a failure posts it for all."""

    def __init__(self, store: dist.Store, rank: int, count: int, children: Sequence[Popen[bytes]]) -> None:
        super().__init__(name="nnue-watch", daemon=True)
        self._store, self._rank, self._next, self._children = store, rank, (rank + 1) % count, children
        self._stopping = threading.Event()
        self._pulse = self._silent = 0
        self.failed = threading.Event()
        self.cause = ""

    def report(self, cause: str) -> None:
        """The first one stands."""
        with suppress(RuntimeError):
            self._store.compare_set(_FAILURE, "", cause)

    def stop(self) -> None:
        self._stopping.set()
        self.join()

    def run(self) -> None:
        while not self.cause:
            if self._stopping.wait(_TICK_SECONDS):
                return
            try:
                self.cause = self._look()
            except RuntimeError:
                self.cause = "rank 0, or the launcher, has ended or can't be reached"
        self.failed.set()
        if not any(self._stopping.wait(_TICK_SECONDS) for _ in range(_GRACE_TICKS)):  # the training thread is stuck
            print(f"error: {self.cause}", file=sys.stderr, flush=True)
            for child in self._children:
                child.kill()
            os._exit(1)

    def _look(self) -> str:
        self._store.add(f"pulse/{self._rank}", 1)
        pulse = self._store.add(f"pulse/{self._next}", 0)
        self._pulse, self._silent = pulse, self._silent + 1 if 0 < pulse == self._pulse else 0
        if self._silent > _SILENT_TICKS:
            self.report(f"rank {self._next} has been silent for {_SILENT_TICKS * _TICK_SECONDS:.0f} seconds")
        for rank, child in enumerate(self._children, 1):
            if status := child.poll():
                self.report(
                    f"rank {rank} {f'was killed by signal {-status}' if status < 0 else f'ended with status {status}'}"
                )
        return self._store.get(_FAILURE).decode() if self._store.check([_FAILURE]) else ""
