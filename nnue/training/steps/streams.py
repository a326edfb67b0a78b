"""CUDA's ways of keeping a GPU busy: work on a second stream, and replaying a step as a graph."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch
from torch import Tensor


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


class Replayed:
    """A step on CUDA, whose every `steps` steps are one launch. Any that are left over run as usual.

    So do the first, which compiles the kernels. Recording runs nothing, so no step is taken twice.
    """

    def __init__(self, step: Callable[[Tensor, Tensor], Tensor], steps: int) -> None:
        self._step = step
        self._steps = steps
        self._graph = torch.cuda.CUDAGraph()
        self._arguments: list[Tensor] = []

    def __call__(self, boards: Tensor, settings: Tensor) -> Tensor:
        parts = zip(boards.split(self._steps), settings.split(self._steps), strict=True)
        return torch.cat([self._launch(*part) for part in parts])

    def _launch(self, *arguments: Tensor) -> Tensor:
        if len(arguments[0]) < self._steps:
            return self._step(*arguments)
        if not self._arguments:
            losses = self._step(*arguments)
            self._arguments = [argument.clone() for argument in arguments]
            with torch.cuda.graph(self._graph, capture_error_mode="thread_local"):
                self._losses = self._step(*self._arguments)
            return losses
        for recorded, argument in zip(self._arguments, arguments, strict=True):
            recorded.copy_(argument)
        self._graph.replay()
        return self._losses.clone()


class Later:
    """A number that the device has yet to compute. Reading it doesn't wait for what was queued after it."""

    def __init__(self, number: Tensor) -> None:
        self._number = number.to("cpu", non_blocking=True)
        self._copied = torch.cuda.current_stream().record_event() if number.is_cuda else None

    def read(self) -> float:
        if self._copied is not None:
            self._copied.synchronize()
        return self._number.item()
