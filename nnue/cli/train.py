"""`nnue train`"""

import argparse
from collections.abc import Sequence

from nnue.cli.configured import parse_configured
from nnue.cli.main import INTERRUPTED
from nnue.cli.startup import import_lightning
from nnue.training.folder import RunFolder
from nnue.training.start import Ending, start


def run(parser: argparse.ArgumentParser, arguments: Sequence[str]) -> int:
    _, name, settings = parse_configured(parser, arguments)
    ending = start(RunFolder.of(name, settings), settings, arguments, import_lightning)
    return 0 if ending is Ending.FINISHED else INTERRUPTED
