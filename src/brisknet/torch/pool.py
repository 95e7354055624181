"""Runs calls on PyTorch's OpenMP threads.

Those keep their cores busy for milliseconds after each operator, so threads of our own would crawl.
"""

import ctypes
from collections.abc import Callable
from functools import partial
from itertools import starmap
from typing import Any

import torch

_Callback = ctypes.CFUNCTYPE(None, ctypes.c_void_p)
# The look-up also searches the libraries that PyTorch's module needs. Windows has no such function.
_parallel: Any = getattr(ctypes.CDLL(torch._C.__file__), "GOMP_parallel", None)


def _run(function: Callable[..., Any], calls: list[Any]) -> list[Any]:
    results: list[Any] = []
    # The callback runs no Python code, where a Ctrl-C would be raised and lost.
    callback = _Callback(partial(next, map(results.append, starmap(function, calls))))
    _parallel(callback, None, len(calls), 0)
    return results


POOL = None if _parallel is None else _run
