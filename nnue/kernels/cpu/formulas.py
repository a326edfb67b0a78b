"""The operations' C formulas, compiled by Numba into loops over arrays. `kernels/cuda/formulas.h` has their macros."""

import hashlib
import re
from collections.abc import Sequence
from functools import cache
from math import log
from typing import Any

import numpy as np
from numba import types
from numba.extending import overload

from nnue.jit import Function, inline, jit_bare
from nnue.kernels.cpu.launch import launch

_WORK = 2  # for each element
_NAMES = {
    "MIN": min,
    "MAX": max,
    "CLAMP": inline(lambda x, low, high: min(max(x, low), high)),
    "SIGMOID": inline(lambda x: 1 / (1 + np.exp(-x))),
    "SOFTPLUS": inline(lambda x: np.logaddexp(x, 0)),
    "LOG_2": log(2),
    "tanhf": np.tanh,
    "single": np.float32,
    "divided": inline(lambda x, divisor: -(-x // divisor) if x < 0 else x // divisor),
}


def _in_python(formula: str, of_integers: bool) -> str:
    """A formula has conditions only at its top, and divides integers only as its first step."""
    if choice := re.fullmatch(r"(.+?) \? (.+?) : (.+)", formula):
        condition, then, otherwise = (_in_python(part, of_integers) for part in choice.groups())
        return f"single({then}) if ({condition.replace(' && ', ') & (')}) else single({otherwise})"
    formula = re.sub(r"\b(\d[\d.]*(?:e[-+]\d+)?)f\b", r"single(\1)", formula)
    formula = formula.replace("(long long)", "").replace("(int)", "int")
    return re.sub(r"^(.+) / (\d+)", r"divided(\1, \2)", formula) if of_integers else formula


def _evaluate(expression: str, x: Any, y: Any, z: Any, above: Any, before: Any) -> Any:
    raise NotImplementedError("only compiled code calls this")


@overload(_evaluate, prefer_literal=True, jit_options={"forceinline": True, "error_model": "numpy"})
def _choose_expression(expression, x, y, z, above, before) -> Function | None:  # type: ignore[no-untyped-def]
    if not isinstance(expression, types.StringLiteral):
        return None
    return eval(f"lambda expression, x, y, z, above, before: {expression.literal_value}", dict(_NAMES))


@cache
def _loop(expression: str, dtypes: str) -> Function:
    def loop(
        start: int, stop: int, results: np.ndarray, x: np.ndarray, y: np.ndarray, z: np.ndarray, above: np.ndarray
    ) -> None:
        for at in range(np.uint64(start), np.uint64(stop)):
            results[at] = _evaluate(expression, x[at], y[at], z[at], above[at], results[at])

    loop.__qualname__ = "loop_" + hashlib.sha256(f"{expression} {dtypes}".encode()).hexdigest()[:16]  # its cache file
    return jit_bare(loop)


def _run(expression: str, results: np.ndarray, inputs: Sequence[np.ndarray], above: np.ndarray) -> None:
    arrays = [each.reshape(-1) for each in (results, *[*inputs, inputs[0], inputs[0]][:3], above)]
    launch(_loop(expression, "".join(each.dtype.char for each in arrays)), results.size, _WORK * results.size, *arrays)


def apply(formula: str, inputs: Sequence[np.ndarray], is_float: bool) -> np.ndarray:
    """Of int32 or float32 arrays of one shape."""
    results = np.empty(inputs[0].shape, np.float32 if is_float else np.int32)
    _run(_in_python(formula, not is_float), results, inputs, inputs[0])
    return results


def passed_back(slope: str, inputs: Sequence[np.ndarray], above: np.ndarray, so_far: np.ndarray | None) -> np.ndarray:
    """An input's gradient `so_far`, which may be overwritten, plus the slope times the result's gradient."""
    results = np.empty_like(above) if so_far is None else so_far
    _run(f"{'' if so_far is None else 'before + '}above * single({_in_python(slope, False)})", results, inputs, above)
    return results
