"""A rank that talks to no other: all that a run on one device has."""

import platform
from collections.abc import Sequence
from functools import cached_property
from importlib import metadata

import torch
from torch import Tensor

from nnue.data.sharing import Sharing
from nnue.model.columns import Columns
from nnue.model.description import Description
from nnue.training.steps.streams import between_graphs


class Ranks:
    """With a `count` above 1 it does one rank's share of the work, which is good for timing only.

    Every rank must call the methods that involve the others in the same order.
    """

    def __init__(self, device: torch.device, rank: int = 0, count: int = 1) -> None:
        self.device, self.rank, self.count = device, rank, count
        self.leads = rank == 0
        """Whether it is the one that prints, and writes the run's folder."""
        self.sent_bytes = 0.0
        """As a ring sends them."""

    @cached_property
    def environment(self) -> dict[str, str]:
        """What a result's last bits may depend on."""
        cpu = f"{platform.machine()} CPU with {torch.backends.cpu.get_cpu_capability()}"
        return {
            "the device": torch.cuda.get_device_name(self.device) if self.device.type == "cuda" else cpu,
            "the number of ranks": str(self.count),
            "PyTorch": str(torch.__version__),
            "Numba": metadata.version("numba"),
        }

    def columns(self, description: Description) -> Columns:
        return Columns(description, self.rank, self.count, lambda tensor: between_graphs(lambda: self.add_up(tensor)))

    def add_up(self, tensor: Tensor) -> None:
        """Replace it with its sum over the ranks."""
        self.sent_bytes += 2 * (self.count - 1) / self.count * tensor.nbytes

    def any(self, *flags: bool) -> list[bool]:
        """For each, whether it holds on any rank."""
        return list(flags)

    def collect(self, tensor: Tensor, lengths: Sequence[int]) -> list[Tensor]:
        """On the leader, each rank's CPU tensor, whose last axes have these lengths. For the thread that saves."""
        return [tensor]

    def require_alike(self, facts: dict[str, object]) -> None:
        """Wait for all ranks, and refuse if they differ in any of these."""

    def sharing(self) -> Sharing | None:
        """For one reading of the data."""
        return None
