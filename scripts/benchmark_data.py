"""Time reading data files, with all checks and no filter, as docs/speed.md reports it.

python scripts/benchmark_data.py games.binpack games.vf games.txt --threads 1 2
"""

import argparse
import time
from itertools import pairwise
from pathlib import Path

import numpy as np

from nnue.board.record import RECORD
from nnue.data.config import DataConfig
from nnue.data.formats.base import BLOCK_RECORDS, RANGE_BYTES, DataFile, RangeFile
from nnue.data.formats.detect import open_data
from nnue.threads import in_order


def read(file: DataFile, threads: int) -> int:
    """As training does: a binary file into buffers that are used again, and text as for its cache."""
    if not isinstance(file, RangeFile):
        return sum(len(records) for records, _ in file.read_all(threads))

    def decode(first: int) -> int:
        buffers = np.empty(BLOCK_RECORDS, RECORD), np.empty(BLOCK_RECORDS, np.uint32)
        ranges = list(pairwise(range(0, file.size + RANGE_BYTES, RANGE_BYTES)))[first::threads]
        return sum(sum(file.blocks(start, stop, *buffers)) for start, stop in ranges)

    return sum(in_order(decode, range(threads), threads))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--threads", nargs="+", type=int, default=[1])
    parser.add_argument("--repeats", type=int, default=3, help="the best counts (default: 3)")
    options, config = parser.parse_args(), DataConfig()
    for path in options.files:
        file, speeds = open_data(path, config.all_sources[0], config), dict.fromkeys(options.threads, 0.0)
        for threads in options.threads * options.repeats:
            started = time.perf_counter()
            speeds[threads] = max(speeds[threads], read(file, threads) / (time.perf_counter() - started))
        shown = ", ".join(f"{speed / 1e6:.3g} with {threads}" for threads, speed in speeds.items())
        print(f"{path.name} ({file.format}), million positions/s by threads: {shown}", flush=True)


if __name__ == "__main__":
    main()
