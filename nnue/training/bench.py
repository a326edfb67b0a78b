"""How fast a config trains, end to end, and where the time goes."""

import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Container
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from itertools import repeat
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor

from nnue.data.stream import Stream
from nnue.features.batch import as_boards
from nnue.kernels.choice import device_name, find_device
from nnue.training.beginning import begin
from nnue.training.callbacks import RunCallback
from nnue.training.config import Config
from nnue.training.datamodule import NnueData, steps_by_call
from nnue.training.fit import fit, gpu_memory_explained
from nnue.training.floors import least_bytes
from nnue.training.module import NnueModule
from nnue.training.ranks.alone import Ranks
from nnue.training.reporting import describe_data
from nnue.training.saved import Progress
from nnue.training.steps.fused import FusedStep
from nnue.training.steps.streams import Recording
from nnue.training.stopping import Stop

_ENDLESS = 10**15
_COPIED_BYTES = 1 << 28
_TIMED_POSITIONS = 1 << 17
_SHARE_BY_PART = 0.02  # of the benchmark's seconds


@dataclass
class Benchmark:
    """Speeds are in positions a second."""

    device: str
    end_to_end: float
    loader_alone: float
    step_alone: float
    milliseconds: dict[str, float]
    """Each part of a fused step on its own. On a GPU some overlap, so they add up to more than the step."""
    floor_milliseconds: dict[str, float]
    """What the least bytes that each part must move take, at the speed of a plain copy."""
    gpu_memory_bytes: int
    sent_bytes: int
    """By each rank in a step."""


def _seconds_by_call(work: Callable[[], object], device: torch.device, seconds: float) -> float:
    calls, batch, started = 0, 1, time.perf_counter()
    while time.perf_counter() - started < seconds or not calls:
        for _ in range(batch):
            work()
        if device.type == "cuda":
            torch.cuda.synchronize()
            calls, batch = calls + batch, min(2 * batch, 64)
        else:
            calls += batch
    return (time.perf_counter() - started) / calls


def _without_launch_costs(work: Callable[[], object], device: torch.device) -> Callable[[], object]:
    if device.type != "cuda":
        return work
    with Recording() as graph:
        work()
    return graph.replay


def _copying_speed(device: torch.device, seconds: float) -> float:
    """Bytes read or written a second."""
    source, target = torch.ones(2, _COPIED_BYTES, dtype=torch.uint8, device=device)
    return 2 * _COPIED_BYTES / _seconds_by_call(partial(target.copy_, source), device, seconds)


def _time_parts(
    step: FusedStep, names: Container[str], boards: Tensor, settings: Tensor, seconds: float
) -> dict[str, float]:
    """Take some steps, noting each part's arguments, then time the parts one by one."""
    calls: defaultdict[str, list[Callable[[], object]]] = defaultdict(list)

    def noted(name: str, function: Callable[..., Any]) -> Any:
        def call(*arguments: Any) -> Any:
            calls[name].append(partial(function, *arguments))
            return function(*arguments)

        return call

    kernels: Any = SimpleNamespace(**{name: noted(name, getattr(step.kernels, name)) for name in step.kernels.__all__})
    step.kernels = step.forward.kernels = kernels
    step.forward.upper_layers = noted("upper_layers", step.forward.upper_layers)
    step.expand = noted("features", step.expand)
    step(boards, settings)

    def run_all(name: str) -> None:
        for call in calls[name]:
            call()

    parts = {name: _without_launch_costs(partial(run_all, name), boards.device) for name in calls if name in names}
    return {name: 1000 * _seconds_by_call(work, boards.device, seconds) / len(boards) for name, work in parts.items()}


class _StepTimer(RunCallback):
    """Times the step alone when the fit ends, before Lightning takes the module off its device."""

    def __init__(self, stream: Stream, seconds: float) -> None:
        self.stream, self.seconds = stream, seconds
        self.milliseconds: dict[str, float] = {}
        self.floors: dict[str, float] = {}

    def started(self, module: NnueModule) -> None:
        module.ranks.sent_bytes = 0  # those of the first validation

    def ended(self, module: NnueModule) -> None:
        device, size = module.device, module.config.run.batch_size
        steps = steps_by_call(module.config.run, device)
        self.sent_bytes = round(module.ranks.sent_bytes / module.progress.steps)
        self.gpu_memory_bytes = torch.cuda.max_memory_reserved() if device.type == "cuda" else 0
        with closing(self.stream.read([steps * size])) as reads:
            boards = as_boards(next(reads)[0]).unflatten(0, (steps, size)).to(device)
        settings = torch.tensor(module.schedule.advance(module.config, steps), device=device)
        self.speed = steps * size / _seconds_by_call(partial(module.launch, boards, settings), device, 5 * self.seconds)
        if isinstance(module.step, FusedStep):
            speed = _copying_speed(device, self.seconds)
            self.floors = {name: 1000 * size / speed for name, size in least_bytes(module.step, boards[0]).items()}
            timed = min(max(_TIMED_POSITIONS // size, 1), 8)
            self.milliseconds = _time_parts(module.step, self.floors, boards[:timed], settings[:timed], self.seconds)


def _loader_speed(data: NnueData, size: int, seconds: float) -> float:
    """Over at least three windows, so that the one decoded ahead counts for little."""
    stream = data.stream
    with closing(stream.read(repeat(size), (), data.shelf)) as reads:
        next(reads)
        positions, started = 0, time.perf_counter()
        while positions < 3 * stream.config.shuffle_positions or time.perf_counter() - started < seconds:
            positions += len(next(reads)[0])
        return positions / (time.perf_counter() - started)


@gpu_memory_explained()
def benchmark(config: Config, stream: Stream, seconds: float) -> Benchmark:
    """Train as `nnue train` would for `seconds` after warm-up, with validation and logging, and keep nothing.

    With `run.devices`, it is the first rank's share of the work alone, and nothing is sent.
    """
    config = replace(config, run=replace(config.run, positions=_ENDLESS))
    device = find_device(config.run.device)
    module = begin(config, stream, Ranks(device, count=config.run.devices or 1), Progress())
    timer = _StepTimer(stream, _SHARE_BY_PART * seconds)
    describe_data(stream)
    with tempfile.TemporaryDirectory() as folder:
        fit(module, Path(folder), Stop(timed_seconds=seconds), [timer])
    return Benchmark(
        device=device_name(device),
        end_to_end=module.progress.positions_per_second,
        loader_alone=_loader_speed(module.data, 1 << 20, seconds / 5),
        step_alone=timer.speed,
        milliseconds=timer.milliseconds,
        floor_milliseconds={name: timer.floors[name] for name in timer.milliseconds},
        gpu_memory_bytes=timer.gpu_memory_bytes,
        sent_bytes=timer.sent_bytes,
    )
