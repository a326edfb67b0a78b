"""Time whole runs of `train.py` from outside, as docs/speed.md reports them. Linux only.

python scripts/benchmark.py games.binpack stockfish-15.1 stockfish-17:65536
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

TRAIN = Path(__file__).parents[1] / "train.py"


def repeat_file(source: Path, target: Path, size: float) -> None:
    with target.open("wb") as file:
        while file.tell() < max(size, 1):
            with source.open("rb") as part:
                shutil.copyfileobj(part, file)


def watch_gpu_memory(process: subprocess.Popen[str], readings: list[int]) -> None:
    """All that the card holds, the CUDA context included, in MiB."""
    query = ["nvidia-smi", "--query-gpu=memory.used", "--format=csv,noheader,nounits"]
    while shutil.which(query[0]) and process.returncode is None:
        readings.append(int(subprocess.check_output(query).split()[0]))
        time.sleep(1)


def measure(arguments: list[str], folder: Path) -> str:
    started, first_step, gpu_memory = time.monotonic(), 0.0, [0]
    command = [sys.executable, str(TRAIN), *arguments, "--run.dir", str(folder)]
    process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
    threading.Thread(target=watch_gpu_memory, args=(process, gpu_memory), daemon=True).start()
    for line in process.stdout or []:
        if "positions/s" in line and not first_step:
            first_step = time.monotonic() - started
    _, process.returncode, usage = os.wait4(process.pid, 0)
    if process.returncode:
        sys.exit(f"failed: {' '.join(command)}")
    summary = json.loads((folder / "summary.json").read_text())
    shutil.rmtree(folder)
    return (
        f"{summary['positions_per_second'] / 1e6:.3g} M positions/s, first step after {first_step:.1f} s, "
        f"all {time.monotonic() - started:.1f} s, RAM {usage.ru_maxrss * 1024 / 1e9:.2f} GB, "
        f"GPU {max(gpu_memory) * 2**20 / 1e9:.2f} GB, held-out loss "
        f"{summary['validation_loss_start']:.6f} to {summary['validation_loss']:.6f}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="a binpack file")
    parser.add_argument("cases", nargs="+", metavar="CONFIG[:BATCH]")
    parser.add_argument("--gigabytes", type=float, default=1, help="repeat the file up to this size (default: 1)")
    parser.add_argument("--positions", default="1e8", help="the length of each run (default: 1e8)")
    options, flags = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as scratch:
        data = Path(scratch, "data.binpack")
        repeat_file(options.data, data, options.gigabytes * 1e9)
        for case in options.cases:
            config, _, batch = case.partition(":")
            arguments = ["--config", config, "--data.train", str(data), "--run.positions", options.positions, *flags]
            arguments += ["--run.batch_size", batch] if batch else []
            print(f"{case}: {measure(arguments, Path(scratch, 'run'))}", flush=True)


if __name__ == "__main__":
    main()
