"""How fast a run goes, and whether the loader or the device sets that pace."""

import logging
from typing import NamedTuple

from nnue.data.filters import KEPT
from nnue.threads import usable_cores
from nnue.training.callbacks import RunCallback
from nnue.training.module import NnueModule

log = logging.getLogger(__name__)

_SECONDS_BY_POINT = 5
_LEAST_SECONDS_TO_JUDGE = 2
_WORTH_SAYING = 0.15  # of the time


class _Totals(NamedTuple):
    positions: int
    seconds: float
    busy: float
    waited: float

    @classmethod
    def of(cls, module: NnueModule) -> "_Totals":
        progress = module.progress
        return cls(progress.timed_positions, progress.timed_seconds, module.busy_seconds, module.data.waited_seconds)


def _advice(module: NnueModule) -> str:
    stream, cores = module.data.stream, usable_cores()
    threads, kept = stream.config.resolved_threads, stream.counts[KEPT] / stream.counts.sum()
    ways = [
        f"raise data.threads from {threads} to {cores}" if threads < cores else f"give the job more than {cores} cores"
    ]
    if kept < 0.5:
        ways.append(f"filter once with nnue data convert --filter, as only {kept:.0%} of the positions are kept")
    return ", or ".join([*ways, "put the files on a faster disk"])


class Pace(RunCallback):
    """Waiting counts only while the device is idle too: the host also waits for data while a GPU still has work."""

    def started(self, module: NnueModule) -> None:
        self._before: _Totals | None = None
        self._has_said = False

    def advanced(self, module: NnueModule) -> None:
        now = _Totals.of(module)
        self._before = before = self._before or now  # after the first call, which isn't timed
        seconds = now.seconds - before.seconds
        if seconds < _SECONDS_BY_POINT and not module.trainer.should_stop:
            return
        self._before = now
        idle = max(min(now.waited - before.waited, seconds - (now.busy - before.busy)), 0) / (seconds or 1)
        speed = (now.positions - before.positions) / seconds if seconds else module.progress.positions_per_second
        module.report({"train/positions_per_second": speed, "time/waiting_for_the_loader": idle})
        if idle > _WORTH_SAYING and seconds >= _LEAST_SECONDS_TO_JUDGE and not self._has_said:
            self._has_said = True
            log.warning(f"The loader is the limit: training waits for it {idle:.0%} of the time; {_advice(module)}")
