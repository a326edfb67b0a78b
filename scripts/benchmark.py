"""Time whole runs of `train.py` from outside, as docs/speed.md reports them. Linux only.

python scripts/benchmark.py games.binpack                    the table of docs/speed.md
python scripts/benchmark.py games.binpack untuned --parts    other shapes, with each kernel's distance from its floor
python scripts/benchmark.py games.binpack stockfish-17:65536 simple-256,optimizer.name=ranger
"""

import argparse
import gc
import io
import json
import os
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import redirect_stdout, suppress
from itertools import pairwise
from pathlib import Path
from statistics import fmean, median

from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

TRAIN = Path(__file__).parents[1] / "train.py"
GROUPS = {
    "table": [
        *("simple-256", "simple-1024", "buckets-1024", "stockfish-small", "stockfish-15.1", "stockfish-15.1:65536"),
        *("stockfish-17", "stockfish-17:65536", "stockfish-19", "stockfish-19:65536", "stockfish-19:131072"),
    ],
    "untuned": [
        *(f"buckets-1024,model.accumulator.width={width}" for width in (96, 128, 512, 640, 1536, 2048)),
        *(f"stockfish-15.1:{batch}" for batch in (1024, 4096, 100_000)),
        "examples/stacks-192",
        *(
            f"stockfish-15.1,optimizer.name={name}"
            for name in ("ranger", "rangerlite", "schedulefree", "lazyadam", "sgd")
        ),
        f"simple-1024,model.inputs.pieces.function={Path(__file__).absolute()}:users_feature,model.inputs.pieces.rows=768",
    ],
}


def users_feature(perspective: int, king: int, colour: int, piece: int, square: int) -> int:
    return 128 * (piece - 1) + 64 * (colour != perspective) + (square ^ 56 * perspective)


def repeat_file(source: Path, target: Path, size: float) -> None:
    with target.open("wb") as file:
        while file.tell() < max(size, 1):
            with source.open("rb") as part:
                shutil.copyfileobj(part, file)


def watch_memory(process: subprocess.Popen[str], readings: list[tuple[float, float, float]]) -> None:
    """The time, then in GB the process's RAM, and all that the card holds, the CUDA context included."""
    query = ["nvidia-smi", "--query-gpu=memory.used", "--format=csv,noheader,nounits"]
    with suppress(FileNotFoundError):
        while process.returncode is None:
            pages = int(Path(f"/proc/{process.pid}/statm").read_text().split()[1])
            mebibytes = int(subprocess.check_output(query).split()[0]) if shutil.which(query[0]) else 0
            readings.append((time.time(), pages * os.sysconf("SC_PAGE_SIZE") / 1e9, mebibytes * 2**20 / 1e9))
            time.sleep(1)


def by_quarter(events: EventAccumulator, memory: list[tuple[float, float, float]]) -> str:
    speeds, lines = events.Scalars("train/positions_per_second"), []
    start, length = (
        events.Scalars("train/loss")[0].wall_time,
        speeds[-1].wall_time - events.Scalars("train/loss")[0].wall_time,
    )
    for low, high in pairwise(start + length * quarter / 4 for quarter in range(5)):
        speed = [each.value for each in speeds if low < each.wall_time <= high]
        _, ram, gpu = zip(*(each for each in memory if low < each[0] <= high), strict=True)
        lines.append(f"  {fmean(speed) / 1e6:.3g} M positions/s, RAM {median(ram):.2f} GB, GPU {median(gpu):.2f} GB")
    return "\n".join(["", *lines])


def measure(arguments: list[str], folder: Path, soak: bool) -> str:
    started, first_step, memory = time.monotonic(), 0.0, list[tuple[float, float, float]]()
    command = [sys.executable, str(TRAIN), *arguments, "--run.dir", str(folder)]
    process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
    threading.Thread(target=watch_memory, args=(process, memory), daemon=True).start()
    for line in process.stdout or []:
        if "positions/s" in line and not first_step:
            first_step = time.monotonic() - started
    _, process.returncode, usage = os.wait4(process.pid, 0)
    if process.returncode:
        sys.exit(f"failed: {' '.join(command)}")
    summary, events = json.loads((folder / "summary.json").read_text()), EventAccumulator(str(folder)).Reload()
    shutil.rmtree(folder)
    judging, waiting = (events.Scalars(f"time/{name}") for name in ("validation_and_health", "waiting_for_the_loader"))
    return (
        f"{summary['positions_per_second'] / 1e6:.3g} M positions/s, first step after {first_step:.1f} s, "
        f"all {time.monotonic() - started:.1f} s, RAM {usage.ru_maxrss * 1024 / 1e9:.2f} GB, "
        f"GPU {max(each[2] for each in memory):.2f} GB, validation and health {judging[-1].value:.1%}, "
        f"waiting for the loader {fmean(each.value for each in waiting):.0%}, held-out loss "
        f"{summary['validation_loss_start']:.6f} to {summary['validation_loss']:.6f}"
    ) + (by_quarter(events, memory) if soak else "")


def measure_parts(arguments: list[str], seconds: float) -> str:
    """In this process, by `nnue bench`."""
    import torch

    from nnue.cli.main import main

    gc.collect()
    if torch.cuda.is_available():
        torch.cuda.empty_cache()
        torch.cuda.reset_peak_memory_stats()
    with redirect_stdout(io.StringIO()) as out:
        if main(["bench", *arguments, "--seconds", str(seconds), "--json"]):
            sys.exit(f"failed: {' '.join(arguments)}")
    found = json.loads(out.getvalue())
    speeds = ", ".join(f"{name} {found[name] / 1e6:.3g}" for name in ("end_to_end", "step_alone", "loader_alone"))
    times, floors = found["milliseconds"], found["floor_milliseconds"]
    parts = ", ".join(f"{name} {times[name]:.3f} ms ({times[name] / floors[name]:.2g}x)" for name in floors)
    return f"{speeds} M positions/s, GPU {found['gpu_memory_bytes'] / 1e9:.2f} GB\n  {parts}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="a file of a format that can be repeated, such as binpack")
    parser.add_argument("cases", nargs="*", metavar="CONFIG[:BATCH][,KEY=VALUE...]", help="or table, or untuned")
    parser.add_argument("--gigabytes", type=float, default=1, help="repeat the file up to this size (default: 1)")
    parser.add_argument("--positions", default="1e8", help="the length of each run (default: 1e8)")
    parser.add_argument("--soak", action="store_true", help="also give speed and memory in each quarter of a long run")
    parser.add_argument("--parts", type=float, nargs="?", const=5, metavar="SECONDS", help="time each kernel too")
    options, flags = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as scratch:
        data = Path(scratch, "data").with_suffix(options.data.suffix)
        repeat_file(options.data, data, options.gigabytes * 1e9)
        for case in [each for name in options.cases or ["table"] for each in GROUPS.get(name, [name])]:
            (config, _, batch), keys = case.split(",")[0].partition(":"), case.split(",")[1:]
            arguments = ["--config", config, "--data.train", str(data), "--run.positions", options.positions, *flags]
            arguments += [f"--run.batch_size={batch}"] * bool(batch) + [f"--{key}" for key in keys]
            if options.parts:
                print(f"{case}: {measure_parts(arguments, options.parts)}", flush=True)
            else:
                print(f"{case}: {measure(arguments, Path(scratch, 'run'), options.soak)}", flush=True)


if __name__ == "__main__":
    main()
