"""`nnue train`"""

import argparse
from collections.abc import Sequence

from nnue.cli.configured import parse_configured
from nnue.cli.main import INTERRUPTED
from nnue.cli.startup import import_lightning
from nnue.training.folder import RunFolder


def run(parser: argparse.ArgumentParser, arguments: Sequence[str]) -> int:
    _, name, settings = parse_configured(parser, arguments)
    folder = RunFolder.of(name, settings)
    config = folder.resolve(settings)

    # Each import takes longer than the last, so a mistake is reported before the next one.
    from nnue.data.stream import Stream
    from nnue.training.clips import clips

    clips(config)  # checks the net and its file
    stream = Stream(config.data, config.run.seed)

    import_lightning()
    from nnue.training.run import train

    return 0 if train(config, stream, folder) else INTERRUPTED
