"""`nnue bench`"""

import argparse
import json
from collections.abc import Sequence
from contextlib import nullcontext, redirect_stdout
from dataclasses import asdict, replace
from io import StringIO

from nnue.cli.configured import parse_configured
from nnue.cli.startup import import_lightning
from nnue.errors import require
from nnue.training.stages import build_stages


def run(parser: argparse.ArgumentParser, arguments: Sequence[str]) -> int:
    parser.add_argument("--seconds", type=float, default=10, help="how long to train after warm-up (default: 10)")
    parser.add_argument("--json", action="store_true", help="print only the figures, as JSON")
    options, _, settings = parse_configured(parser, arguments)
    require(0 < options.seconds <= 86400, "--seconds", options.seconds, "above 0 and at most 86400")
    config = build_stages(settings)[0]

    import_lightning()
    from nnue.data.finding import SAMPLE
    from nnue.data.stream import Stream
    from nnue.training.bench import benchmark

    data = replace(config.data, train=config.data.train or [SAMPLE] * (not config.data.sources))
    with redirect_stdout(StringIO()) if options.json else nullcontext():
        result = benchmark(config, Stream(data, config.run.seed), options.seconds)
    if options.json:
        print(json.dumps(asdict(result)))
        return 0
    print(f"\n{config.model.net}, batch {config.run.batch_size}, on {result.device}")
    if result.sent_bytes:
        print(f"One of {config.run.devices} ranks, alone. It would send {result.sent_bytes / 1e6:.1f} MB a step.")
    for name in ("end_to_end", "step_alone", "loader_alone"):
        print(f"  {name.replace('_', ' '):22}{getattr(result, name):>13,.0f} positions/s")
    if result.gpu_memory_bytes:
        print(f"  {'GPU memory':22}{result.gpu_memory_bytes / 1e9:>13.2f} GB")
    if result.milliseconds:
        print("Each part of a step, alone, and what the bytes that it must move would take:")
    for name, milliseconds in result.milliseconds.items():
        floor = result.floor_milliseconds.get(name)
        print(f"  {name.replace('_', ' '):22}{milliseconds:>13.3f} ms{f'{floor:>10.3f} ms' if floor else ''}")
    return 0
