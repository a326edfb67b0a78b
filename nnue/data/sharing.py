"""Ranks share the decoding: each takes its turn of the ranges, and tells the others only how many records it found.

Every rank then builds the same windows, with zeros in place of the others' records. So the sum of the ranks' batches
is the batch that one rank alone would have read.
"""

import json
import threading
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Protocol

import numpy as np

from nnue.board.record import RECORD, copy_records
from nnue.data.damage import Damage
from nnue.data.formats.base import BLOCK_RECORDS

Selected = tuple[np.ndarray, np.ndarray]
"""Records, and the counts by `FATES` of all from which they were chosen."""

_POLL_SECONDS = 0.001


class Mail(Protocol):
    rank: int
    count: int
    cores: int

    def post(self, key: str, text: str) -> None: ...

    def fetch(self, key: str) -> str | None:
        """What another rank has posted, if it has yet."""


@cache
def _zeros() -> np.ndarray:
    return np.zeros(BLOCK_RECORDS, RECORD)


@dataclass(frozen=True)
class Sharing:
    mail: Mail
    name: str
    """The same on every rank, and different for each reading."""
    closed: threading.Event = field(default_factory=threading.Event)
    """Set it to end all waiting for other ranks."""

    def within(self, name: object) -> "Sharing":
        return replace(self, name=f"{self.name}/{name}")

    def is_own(self, turn: int) -> bool:
        return turn % self.mail.count == self.mail.rank

    def tell(self, turn: int, blocks: Iterable[Selected], damage: Damage) -> list[Selected]:
        known, found = set(damage.found), [(copy_records(records), counts) for records, counts in blocks]
        sizes = [(len(records), counts.tolist()) for records, counts in found]
        skipped = [each for each in damage.found.copy().items() if each[0] not in known]
        self.mail.post(f"{self.name}/{turn}", json.dumps([sizes, skipped]))
        return found

    def hear(self, turn: int, damage: Damage) -> Iterator[Selected]:
        while (text := self.mail.fetch(f"{self.name}/{turn}")) is None:
            if self.closed.wait(_POLL_SECONDS):
                raise EOFError
        sizes, skipped = json.loads(text)
        damage.found |= dict(skipped)
        return ((_zeros()[:size], np.array(counts)) for size, counts in sizes)
