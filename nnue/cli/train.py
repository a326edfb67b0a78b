"""`nnue train`"""

import argparse
import math
import time
from collections.abc import Sequence

from nnue.cli.configured import parse_configured
from nnue.cli.main import INTERRUPTED
from nnue.cli.startup import import_lightning
from nnue.training.folder import RunFolder


def run(parser: argparse.ArgumentParser, arguments: Sequence[str]) -> int:
    started = time.monotonic()
    _, name, settings = parse_configured(parser, arguments)
    folder = RunFolder.of(name, settings)
    stages = folder.resolve(settings)

    # Each import takes longer than the last, so a mistake is reported before the next one.
    from nnue.training.recipe import Recipe

    recipe, limit = Recipe(stages), stages[0].run.time_limit_seconds
    for number in range(len(stages) if folder.checkpoint.exists() else 1, len(stages) + 1):  # others may be behind us
        recipe.open(number)

    import_lightning()
    from nnue.training.ranks.launch import joined
    from nnue.training.run import train

    with joined(stages[0].run, arguments) as ranks:
        return 0 if train(recipe, folder, ranks, math.inf if limit is None else started + limit) else INTERRUPTED
