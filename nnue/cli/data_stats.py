"""`nnue data stats`"""

import argparse
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from nnue.cli.data_files import add_sources, open_sources
from nnue.training.stages import read_config

_BAR = 40
_MEN_BY_BUCKET = 4


def _bars(title: str, rows: dict[str, int]) -> None:
    total, most = max(sum(rows.values()), 1), max(*rows.values(), 1)
    print(f"\n{title}")
    for name, count in rows.items():
        print(f"  {name:>9} {count:>15,} {count / total:7.1%}  {'#' * round(_BAR * count / most)}".rstrip())


def _show(summary: dict[str, Any], kinds: list[str]) -> None:
    black = summary["black_to_move"] / max(summary["positions"], 1)
    print(f"{' and '.join(kinds)}: {summary['positions']:,} positions, {black:.1%} with Black to move")
    ordinary = summary["numeric_scores"] - summary["decisive_scores"] - summary["sentinels"]
    mates = summary["decisive_scores"] + summary["text_mates"]
    _bars("Scores", {"ordinary": ordinary, "mates": mates, "32002": summary["sentinels"], "none": summary["no_score"]})
    if ordinary:
        print(
            "  Percentiles:", ", ".join(f"{share}%: {score}" for share, score in summary["score_percentiles"].items())
        )
    _bars(
        "Results, for the side to move",
        {"win": summary["wins"], "draw": summary["draws"], "loss": summary["losses"], "none": summary["no_result"]},
    )
    _bars("Men", {str(men): count for men, count in enumerate(summary["men"]) if count} or {"none": 0})
    _bars("Buckets", {str(bucket): count for bucket, count in enumerate(summary["buckets"])})
    if summary["best_scale"]:
        print(f"\nsigmoid(score / {summary['best_scale']:g}) predicts the results best")
    for name, count in summary["skipped"].items():
        print(f"Skipped: {count:,} {name}")
    for warning in summary["warnings"]:
        print(f"Warning: {warning}")


def run(parser: argparse.ArgumentParser, arguments: Sequence[str]) -> int:
    add_sources(parser)
    parser.add_argument("--json", action="store_true", help="print the figures as JSON")
    parser.add_argument("--plots", type=Path, metavar="DIR", help="also draw them, as PNG files in this folder")
    parser.add_argument("--config", metavar="FILE", help="count this net's buckets (default: Stockfish's)")
    options = parser.parse_intermixed_args(arguments)

    import numpy as np

    from nnue.data.progress import with_progress
    from nnue.data.report import describe_files, losses
    from nnue.data.stats import Statistics
    from nnue.features.walk import count_buckets

    inputs = read_config(options.config).description.inputs if options.config else None
    (files, config), statistics = open_sources(options), Statistics()
    buckets = np.zeros(inputs.buckets if inputs else 0, np.int64)
    for file in files:
        for records in with_progress(file.path.name, file.read_all(config.resolved_threads)):
            statistics.add(records)
            buckets += count_buckets(records, inputs) if inputs else 0
    if not inputs:
        buckets = statistics.men[1:].reshape(-1, _MEN_BY_BUCKET).sum(axis=1)
    warnings = statistics.warnings() + ["the files differ in their unit of scores"] * (
        len({file.units_per_pawn for file in files}) > 1
    )
    summary = {
        "format": ", ".join(dict.fromkeys(file.format for file in files)),
        **statistics.summary(),
        "buckets": buckets.tolist(),
        "skipped": losses(files),
        "warnings": warnings,
        "files": [
            {"path": str(file.path), "format": file.format, "units_per_pawn": file.units_per_pawn, "notes": file.notes}
            for file in files
        ],
    }
    if options.plots:
        from nnue.data.plots import plot_statistics

        plot_statistics(statistics, buckets.tolist(), options.plots)
    print(json.dumps(summary, indent=2)) if options.json else _show(summary, describe_files(files))
    return 0
