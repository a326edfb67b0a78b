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
        """The main stream waits for it. A tensor that both use must be kept alive until after this."""
        if self._stream is not None:
            torch.cuda.current_stream().wait_stream(self._stream)


class Replayed:
    """A function of CUDA tensors of fixed shapes, as one launch. The next call overwrites the result.

    The first call runs as usual, which compiles the kernels. Recording runs nothing, so no step is taken twice.
    """

    def __init__(self, function: Callable[..., Tensor]) -> None:
        self._function = function
        self._graph = torch.cuda.CUDAGraph()
        self._arguments: list[Tensor] = []

    def __call__(self, *arguments: Tensor) -> Tensor:
        if not self._arguments:
            result = self._function(*arguments)
            self._arguments = [argument.clone() for argument in arguments]
            with torch.cuda.graph(self._graph, capture_error_mode="thread_local"):
                self._result = self._function(*self._arguments)
            return result
        for recorded, argument in zip(self._arguments, arguments, strict=True):
            recorded.copy_(argument)
        self._graph.replay()
        return self._result
