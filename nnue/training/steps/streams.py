"""CUDA's ways of keeping a GPU busy: work on a second stream, and replaying a step as a graph."""

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import torch
from torch import Tensor

_MOST_STEPS = 16


class _Graph(NamedTuple):
    recorded: torch.cuda.CUDAGraph
    boards: Tensor
    settings: Tensor
    losses: Tensor


class SideStream:
    """Work that may overlap with the main stream's. On a CPU it simply runs in turn."""

    def __init__(self, device: torch.device) -> None:
        self._stream = torch.cuda.Stream(device, priority=-1) if device.type == "cuda" else None

    @contextmanager
    def fork(self) -> Iterator[None]:
        """What is launched inside starts once all that the main stream has so far is done."""
        if self._stream is None:
            yield
            return
        self._stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self._stream):
            yield

    def join(self) -> None:
        """The main stream waits for it. Keep what it reads alive until then, or its memory may be reused."""
        if self._stream is not None:
            torch.cuda.current_stream().wait_stream(self._stream)


@contextmanager
def recording(pool: Any = None) -> Iterator[torch.cuda.CUDAGraph]:
    """Record what is launched inside. Collecting an earlier run's graph meanwhile would spoil it, so nothing is."""
    graph, was_enabled = torch.cuda.CUDAGraph(), gc.isenabled()
    gc.disable()
    try:
        with torch.cuda.graph(graph, pool, capture_error_mode="thread_local"):
            yield graph
    finally:
        if was_enabled:
            gc.enable()


class Replayed:
    """A step on CUDA, replayed as graphs of up to `_MOST_STEPS` steps.

    Only the very first step runs as usual, which compiles the kernels. Recording runs nothing, so no step is taken
    twice. The graphs never run at once, so they share their memory.
    """

    def __init__(self, step: Callable[[Tensor, Tensor], Tensor]) -> None:
        self._step = step
        self._pool = torch.cuda.graph_pool_handle()
        self._graphs: dict[int, _Graph] = {}
        self._compiled = False

    def __call__(self, boards: Tensor, settings: Tensor) -> Tensor:
        losses, done = [], 0
        if not self._compiled:
            losses, done, self._compiled = [self._step(boards[:1], settings[:1])], 1, True
        while done < len(boards):
            steps = min(_MOST_STEPS, 1 << (len(boards) - done).bit_length() - 1)
            losses.append(self._replay(boards[done : done + steps], settings[done : done + steps]))
            done += steps
        return torch.cat(losses)

    def _replay(self, boards: Tensor, settings: Tensor) -> Tensor:
        if len(boards) not in self._graphs:
            arguments = boards.clone(), settings.clone()
            with recording(self._pool) as recorded:
                self._graphs[len(boards)] = _Graph(recorded, *arguments, self._step(*arguments))
        graph = self._graphs[len(boards)]
        graph.boards.copy_(boards)
        graph.settings.copy_(settings)
        graph.recorded.replay()
        return graph.losses.clone()


class Later:
    """A number that the device has yet to compute. Reading it doesn't wait for what was queued after it."""

    def __init__(self, number: Tensor) -> None:
        self._number = number.to("cpu", non_blocking=True)
        self._copied = torch.cuda.current_stream().record_event() if number.is_cuda else None

    def read(self) -> float:
        if self._copied is not None:
            self._copied.synchronize()
        return self._number.item()
