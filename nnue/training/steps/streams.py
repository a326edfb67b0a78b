"""CUDA's ways of keeping a GPU busy: work on a second stream, and replaying a step as a graph."""

import gc
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple

import torch
from torch import Tensor

_MOST_STEPS = 16


class _Graph(NamedTuple):
    recorded: "Recording"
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


class Recording:
    """What is launched inside `with`, as CUDA graphs, and between them what `between_graphs` was given."""

    def __init__(self, pool: Any = None) -> None:
        self._pool = pool or torch.cuda.graph_pool_handle()
        self._parts: list[Callable[[], object]] = []
        self._open = ExitStack()

    def __enter__(self) -> "Recording":
        self._collected, self._token = gc.isenabled(), _recording.set(self)
        gc.disable()  # collecting an earlier run's graph meanwhile would spoil this one
        self._begin()
        return self

    def __exit__(self, *exception: Any) -> None:
        _recording.reset(self._token)
        try:
            self._open.__exit__(*exception)
        finally:
            if self._collected:
                gc.enable()

    def replay(self) -> None:
        for part in self._parts:
            part()

    def insert(self, work: Callable[[], object]) -> None:
        self._open.close()
        self._parts.append(work)
        self._begin()

    def _begin(self) -> None:
        graph = torch.cuda.CUDAGraph()
        self._open.enter_context(torch.cuda.graph(graph, self._pool, capture_error_mode="thread_local"))
        self._parts.append(graph.replay)


_recording = ContextVar[Recording | None]("recording", default=None)


def between_graphs(work: Callable[[], object]) -> None:
    """Do what a graph can't hold: now, or while recording, at each replay. Every side stream must have been joined."""
    if recording := _recording.get():
        recording.insert(work)
    else:
        work()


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
            with Recording(self._pool) as recorded:
                self._graphs[len(boards)] = _Graph(recorded, *arguments, self._step(*arguments))
        graph = self._graphs[len(boards)]
        graph.boards.copy_(boards)
        graph.settings.copy_(settings)
        graph.recorded.replay()
        return graph.losses.clone()


class Later:
    """Numbers that the device has yet to compute. Reading them doesn't wait for what was queued after them."""

    def __init__(self, queue: Callable[[], Tensor], device: torch.device) -> None:
        self._marks = [torch.cuda.Event(enable_timing=True) for _ in range(2)] if device.type == "cuda" else []
        started = time.perf_counter()
        for mark in self._marks[:1]:
            mark.record()
        self._numbers = queue().to("cpu", non_blocking=True)
        for mark in self._marks[1:]:
            mark.record()
        self._seconds = time.perf_counter() - started

    def read(self) -> tuple[list[float], float]:
        """The numbers, and the seconds that the device took for them."""
        if self._marks:
            self._marks[1].synchronize()
            self._seconds = self._marks[0].elapsed_time(self._marks[1]) / 1000
        return self._numbers.tolist(), self._seconds
