"""Processes that each keep their engines running, and take one task after another."""

import multiprocessing
import signal
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, suppress
from itertools import islice
from multiprocessing.connection import Connection, wait
from typing import Any, TypeVar

from nnue.errors import UserError, cause_of

Task = TypeVar("Task")
Answer = TypeVar("Answer")
Start = Callable[[], AbstractContextManager[Callable[[Task], Answer]]]
"""Starts a process's engines, and gives the function that does a task with them. It must pickle."""

_SECONDS_TO_END = 5


def _answer(connection: Connection, work: Callable[[Any], Any], task: Any) -> None:
    try:
        answer = work(task)
    except Exception as error:
        answer = UserError(cause_of(error))
    connection.send(answer)


def _serve(connection: Connection, start: Start[Any, Any]) -> None:
    """A thread works while this one listens, so the engines end with the connection, even in a search or hung."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides
    with suppress(ConnectionError), ThreadPoolExecutor(1) as thread:
        try:
            with start() as work:
                while True:
                    try:
                        task = connection.recv()
                    except (EOFError, ConnectionError):
                        return
                    thread.submit(_answer, connection, work, task)
        except UserError as error:
            connection.send(error)


def in_processes(
    start: Start[Task, Answer], tasks: Iterable[Task], processes: int
) -> Generator[tuple[Task, Answer], None, None]:
    """Each task with its answer, as they are done. The first failure ends all."""
    context, remaining = multiprocessing.get_context("spawn"), iter(tasks)
    workers, busy = dict[Any, Any](), dict[Any, Task]()

    def assign(connection: Any, task: Task) -> None:
        busy[connection] = task
        with suppress(ConnectionError):  # it has failed, and left its reason
            connection.send(task)

    try:
        for task in islice(remaining, processes):
            ours, theirs = context.Pipe()
            worker = context.Process(target=_serve, args=(theirs, start), daemon=True)
            worker.start()
            workers[ours] = worker
            theirs.close()
            assign(ours, task)
        while busy:
            ready: list[Any] = wait(list(busy))
            for connection in ready:
                try:
                    answer = connection.recv()
                except (EOFError, ConnectionError):
                    answer = UserError("a process that ran an engine has died")
                if isinstance(answer, UserError):
                    raise answer
                yield busy.pop(connection), answer
                for task in islice(remaining, 1):
                    assign(connection, task)
    finally:
        for connection in workers:
            connection.close()
        for worker in workers.values():
            worker.join(_SECONDS_TO_END)
            worker.kill()
