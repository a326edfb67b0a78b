"""What happens between calls, and when a fit ends. None of it touches the training's state."""

import math
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, cast

from lightning.pytorch import Callback, LightningModule, Trainer

from nnue.training.module import NnueModule

_SIGNALS = signal.SIGINT, signal.SIGTERM


class RunCallback(Callback):
    """Lightning's hooks, reduced to the four that a stage has. Its last call has `trainer.should_stop` set."""

    def started(self, module: NnueModule) -> None:
        pass

    def advanced(self, module: NnueModule) -> None:
        pass

    def ended(self, module: NnueModule) -> None:
        pass

    def failed(self, module: NnueModule) -> None:
        pass

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self.started(cast(NnueModule, pl_module))

    def on_train_batch_end(self, trainer: Trainer, pl_module: LightningModule, *_: Any, **__: Any) -> None:
        self.advanced(cast(NnueModule, pl_module))

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self.ended(cast(NnueModule, pl_module))

    def on_exception(self, trainer: Trainer, pl_module: LightningModule, exception: BaseException) -> None:
        if isinstance(exception, Exception):
            self.failed(cast(NnueModule, pl_module))


class Lifetime(RunCallback):
    """Prepares the step, and ends the fit after the last one, at a time limit, or on any rank's Ctrl-C or SIGTERM.

    A signal lets the call finish, so that the run can be saved; a second Ctrl-C stops at once.
    """

    def __init__(self, deadline: float = math.inf, timed_seconds: float = math.inf) -> None:
        self._deadline, self._timed_seconds = deadline, timed_seconds
        self._signalled = self.stopped = False

    @contextmanager
    def listening(self) -> Iterator[None]:
        """Between fits too."""
        before = {number: signal.getsignal(number) for number in _SIGNALS}
        self._handle(dict.fromkeys(_SIGNALS, self._note))
        try:
            yield
        finally:
            self._handle(before)

    def started(self, module: NnueModule) -> None:
        self._handle({signal.SIGTERM: self._note})  # Lightning's own would stop one rank without the others
        module.prepare()

    def advanced(self, module: NnueModule) -> None:
        late = time.monotonic() >= self._deadline or module.progress.timed_seconds >= self._timed_seconds
        (self.stopped,) = module.ranks.any(self._signalled or late)
        if self.stopped or module.is_complete:
            module.wait()
            module.data.close()  # frees its windows before saving needs memory
            module.trainer.should_stop = True

    def _note(self, number: int, _: object) -> None:
        self._signalled = True
        if number == signal.SIGINT:
            signal.signal(signal.SIGINT, signal.default_int_handler)

    @staticmethod
    def _handle(handlers: dict[signal.Signals, Any]) -> None:
        for number, handler in handlers.items() if threading.current_thread() is threading.main_thread() else ():
            signal.signal(number, handler)
