"""Showing how far a pass over a file is: a bar in a terminal, and elsewhere a line now and then. Both on stderr."""

import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from typing import TypeVar

Item = TypeVar("Item")

_QUIET_SECONDS = 2
_SECONDS_BY_LINE = 30


def with_progress(title: str, items: Iterable[tuple[Item, float]]) -> Iterator[Item]:
    """Each item comes with the share that is done. A quick pass shows nothing."""
    due, bar = time.monotonic() + _QUIET_SECONDS, None
    with ExitStack() as stack:
        for item, share in items:
            if time.monotonic() >= due and not sys.stderr.isatty():
                print(f"{title}: {share:.0%}", file=sys.stderr, flush=True)
                due += _SECONDS_BY_LINE
            elif time.monotonic() >= due:
                from rich.console import Console
                from rich.markup import escape
                from rich.progress import Progress

                if bar is None:
                    bar = stack.enter_context(Progress(console=Console(stderr=True), transient=True))
                    task = bar.add_task(escape(title), total=1)
                bar.update(task, completed=share)
            yield item
