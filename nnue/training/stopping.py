"""When a stage's fit ends."""

import math
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from nnue.training.callbacks import RunCallback
from nnue.training.module import NnueModule

_SIGNALS = signal.SIGINT, signal.SIGTERM


def _handle(handlers: dict[signal.Signals, Any]) -> None:
    for number, handler in handlers.items() if threading.current_thread() is threading.main_thread() else ():
        signal.signal(number, handler)


class Stop:
    """A wish to stop early: at a time limit, or by Ctrl-C or SIGTERM. A second Ctrl-C stops at once."""

    def __init__(self, deadline: float = math.inf, timed_seconds: float = math.inf) -> None:
        self._deadline, self._timed_seconds = deadline, timed_seconds
        self._signalled = False
        self.is_agreed = False

    @contextmanager
    def listening(self) -> Iterator[None]:
        before = {number: signal.getsignal(number) for number in _SIGNALS}
        _handle(dict.fromkeys(_SIGNALS, self.note))
        try:
            yield
        finally:
            _handle(before)

    def note(self, number: int, _: object) -> None:
        self._signalled = True
        if number == signal.SIGINT:
            signal.signal(signal.SIGINT, signal.default_int_handler)

    def agree(self, module: NnueModule) -> bool:
        """Whether any rank has the wish."""
        late = time.monotonic() >= self._deadline or module.progress.timed_seconds >= self._timed_seconds
        (self.is_agreed,) = module.ranks.any(self._signalled or late)
        return self.is_agreed


class Lifetime(RunCallback):
    """Prepares the step, and ends the fit after the last one or at a `Stop`: between calls, so that it can be saved."""

    def __init__(self, stop: Stop) -> None:
        self._stop = stop

    def started(self, module: NnueModule) -> None:
        _handle({signal.SIGTERM: self._stop.note})  # Lightning's own would stop one rank without the others
        module.prepare()

    def advanced(self, module: NnueModule) -> None:
        if self._stop.agree(module) or module.is_complete:
            module.wait()
            module.data.close()  # frees its windows before saving needs memory
            module.trainer.should_stop = True
