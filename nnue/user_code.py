"""Functions in a user's own Python file, which a config names as `file.py:function`."""

import inspect
import runpy
import traceback
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from numbers import Integral
from pathlib import Path
from typing import Any, NewType

from nnue.errors import UserError, require, suggestion

FunctionName = NewType("FunctionName", str)
NO_FUNCTION = FunctionName("")


def beside(name: str, config: Path) -> str:
    """A function's file is looked for beside the config that names it, and then in the working folder."""
    file, _, function = name.rpartition(":")
    return f"{config.parent / file}:{function}" if file and (config.parent / file).is_file() else name


class UserFunction:
    """Whatever goes wrong in it is reported with the key, the function and the line."""

    def __init__(self, key: str, name: str) -> None:
        file, _, self.name = (part.strip() for part in name.rpartition(":"))
        require(bool(file and self.name), key, name, "a file and a function in it, as in my_net.py:index")
        self.path = Path(file).expanduser()
        self.label = f"{key}: {name}"
        if not self.path.is_file():
            raise UserError(f"{key}: there is no file {file}, beside the config or in the working folder")
        with self._blamed("can't be loaded"):
            defined = {known: each for known, each in runpy.run_path(str(self.path)).items() if callable(each)}
        if self.name not in defined:
            hint = suggestion(self.name, defined) if defined else "it defines none"
            raise UserError(f"{key}: {file} has no function {self.name}; {hint}")
        self._function = defined[self.name]

    def __call__(self, *arguments: Any, **named: Any) -> Any:
        with self._blamed("failed"):
            return self._function(*arguments, **named)

    def parameters(self, known: Collection[str]) -> list[str]:
        """For a function that asks for what it needs by naming it."""
        names = list(inspect.signature(self._function).parameters)
        for name in names:
            if name not in known:
                raise UserError(f"{self.label} takes {name}, which nothing supplies; {suggestion(name, known)}")
        return names

    def as_index(self, size: int, limit: str, optional: bool = True) -> Callable[..., Any]:
        """The function, checked to give a whole number below `size`, or None if `optional`. `limit` explains `size`."""

        def index(*arguments: Any) -> int | None:
            try:
                found = self._function(*arguments)
            except Exception:
                with self._blamed(f"failed for {self._shown(arguments)}"):
                    raise
            if found is None and optional:
                return None
            if not (isinstance(found, int | Integral) and 0 <= int(found) < size):
                raise UserError(
                    f"{self.label} gives {found!r:.40} for {self._shown(arguments)}; it must give a whole number from "
                    f"0 to {size - 1}{' or None' * optional}, as {limit}"
                )
            return int(found)

        return index

    def _shown(self, arguments: tuple[Any, ...]) -> str:
        names = inspect.signature(self._function).parameters
        if len(names) != len(arguments):
            return f"the arguments {arguments}"
        return ", ".join(f"{name}={value}" for name, value in zip(names, arguments, strict=True))

    @contextmanager
    def _blamed(self, what: str) -> Iterator[None]:
        try:
            yield
        except (Exception, SystemExit) as error:
            frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(self.path)]
            line = f" in line {frames[-1].lineno}" if frames else ""
            cause = str(error) if isinstance(error, UserError) else f"{type(error).__name__}: {error}"
            raise UserError(f"{self.label} {what}{line}: {' '.join(cause.split())}") from error
