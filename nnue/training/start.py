"""From what a user set to a run that trains. Each import takes longer than the last, so a mistake comes before it."""

import math
import time
from collections.abc import Callable, Sequence
from enum import Enum

from nnue.training.folder import RunFolder
from nnue.training.settings import Settings

Ending = Enum("Ending", ["FINISHED", "OUT_OF_TIME", "INTERRUPTED"])


def start(
    folder: RunFolder, settings: Settings, arguments: Sequence[str], before_lightning: Callable[[], None] = lambda: None
) -> Ending:
    """`arguments` give the same settings to `nnue train`, for any other ranks."""
    started, stages = time.monotonic(), folder.resolve(settings)

    from nnue.training.recipe import Recipe

    recipe, limit = Recipe(stages), stages[0].run.time_limit_seconds
    for number in range(len(stages) if folder.checkpoint.exists() else 1, len(stages) + 1):  # others may be behind us
        recipe.open(number)

    before_lightning()
    from nnue.training.ranks.launch import joined
    from nnue.training.run import train

    deadline = math.inf if limit is None else started + limit
    with joined(stages[0].run, arguments) as ranks:
        if train(recipe, folder, ranks, deadline):
            return Ending.FINISHED
    return Ending.OUT_OF_TIME if time.monotonic() >= deadline else Ending.INTERRUPTED
