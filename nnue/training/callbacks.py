"""What happens between calls. None of it touches the training's state."""

from typing import Any, cast

from lightning.pytorch import Callback, LightningModule, Trainer

from nnue.training.module import NnueModule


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
