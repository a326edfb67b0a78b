"""The arguments that `train` and `bench` share: a config, and flags that override it wherever they stand."""

import argparse
from collections.abc import Sequence

from nnue.training.keys import config_parser
from nnue.training.reading import find_config, parse_flags, read_settings
from nnue.training.settings import Settings

_STAGES_HELP = "stages:\n  A list of sections like these. As a flag, a stage's key is as in --stages.2.run.positions."


def parse_configured(
    parser: argparse.ArgumentParser, arguments: Sequence[str]
) -> tuple[argparse.Namespace, str, Settings]:
    """The parser's own options, the config's short name, and what the user set."""
    parser.add_argument("--config", required=True, metavar="FILE", help="a YAML file, or a shipped config's name")
    if {"-h", "--help"} & set(arguments):
        parser.usage = parser.format_usage().removeprefix("usage: ").strip() + " [--KEY VALUE ...]"
        print(parser.format_help(), config_parser().format_help().removeprefix("usage: ").lstrip(), sep="\n")
        print(_STAGES_HELP)
        parser.exit()
    options, flags = parser.parse_known_args(arguments)
    name, path = find_config(options.config)
    return options, name, read_settings(path) | parse_flags(flags)
