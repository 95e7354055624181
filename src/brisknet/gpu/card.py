"""All that touches the card itself: memory, launches and graphs."""

import gc
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from brisknet.gpu import CardMemoryError

OPTIONS = {"enable_fp_fusion": True}  # Triton means to change this default.
_MOST_IDLE_BYTES = 1 << 30
_turn = threading.RLock()  # Precision, and a graph's capture, belong to the whole process.


def device() -> torch.device:
    if not torch.cuda.is_available():
        cause = "finds none" if torch.backends.cuda.is_built() else "was built without CUDA"
        raise ValueError(
            f"device='cuda' needs an NVIDIA GPU, and this PyTorch {cause}. Use device='cpu'."
        )
    return torch.device("cuda", torch.cuda.current_device())


@cache
def has_tensor_cores(place: torch.device) -> bool:
    """For bfloat16. Without them, Triton's products spill most of their registers."""
    return place.type != "cuda" or torch.cuda.get_device_capability(place) >= (8, 0)


def upload(array: np.ndarray, dtype: Any = None) -> Tensor:
    # PyTorch warns of a read-only array, though it only copies this one.
    host = torch.from_numpy(np.require(array, dtype, ["C", "A", "W"]))
    return host.to(device(), copy=True)


def download(tensor: Tensor) -> np.ndarray:
    return tensor.to("cpu", copy=True).numpy()


@contextmanager
def without_wgmma() -> Iterator[None]:
    """The assembler in Triton 3.6 is reported to reuse that instruction's inputs too early."""
    was_set = "DISABLE_MMA_V3" in os.environ
    os.environ.setdefault("DISABLE_MMA_V3", "1")
    try:
        yield
    finally:
        if not was_set:
            os.environ.pop("DISABLE_MMA_V3", None)


def launch(kernel: Any, n_programs: int, *arguments: Any, **constants: Any) -> None:
    """Its first argument is a tensor, whose card runs it."""
    with torch.cuda.device_of(arguments[0]), without_wgmma():
        kernel[(n_programs,)](*arguments, **constants, **OPTIONS)


@cache
def _stream(place: torch.device, lane: int) -> Any:
    """Each is made once, since cuBLAS keeps a workspace for each stream."""
    return torch.cuda.Stream(place)


def on_lane(lane: int | None) -> AbstractContextManager:
    """Work on different lanes may run at the same time."""
    return nullcontext() if lane is None else torch.cuda.stream(_stream(device(), lane))


def captured(step: Callable[[], None], count: int) -> Callable[[], None]:
    """Run `step` once, and return a function that repeats it `count` times as one CUDA graph.

    Call both on the same lane.
    """
    # An old graph's memory is not used again until this. `torch.cuda.graph` always pays for it.
    if torch.cuda.memory_reserved() - torch.cuda.memory_allocated() > _MOST_IDLE_BYTES:
        torch.cuda.empty_cache()
    step()  # Kernels and cuBLAS cannot load during a capture.
    graph = torch.cuda.CUDAGraph()
    with ExitStack() as ending:
        if gc.isenabled():  # Freeing an old graph would spoil the capture.
            gc.disable()
            ending.callback(gc.enable)
        graph.capture_begin(capture_error_mode="thread_local")
        ending.callback(graph.capture_end)
        for _ in range(count):
            step()
    return graph.replay


def _is_lack_of_memory(error: RuntimeError) -> bool:
    """The driver and cuBLAS allocate too, and report a failure in their own words."""
    words = ("out of memory", "ALLOC_FAILED")
    return isinstance(error, torch.OutOfMemoryError) or any(word in str(error) for word in words)


@contextmanager
def _full_precision() -> Iterator[None]:
    matmul = torch.backends.cuda.matmul
    if matmul.fp32_precision != "tf32":
        yield
        return
    matmul.fp32_precision = "none"  # If it still reads "tf32", it inherits that.
    before = "none" if matmul.fp32_precision == "tf32" else "tf32"
    matmul.fp32_precision = "ieee"
    try:
        yield
    finally:
        matmul.fp32_precision = before


@contextmanager
def working(lane: int | None = None) -> Iterator[None]:
    """Full precision whatever PyTorch is set to, and our own error for lack of room."""
    try:
        plain = torch.autocast(device().type, enabled=False)
        with _turn, _full_precision(), torch.inference_mode(), plain, on_lane(lane):
            yield
    except RuntimeError as error:
        if not _is_lack_of_memory(error):
            raise
        raise CardMemoryError(
            "The GPU is out of memory. Use fewer rows or a smaller network, or device='cpu'."
        ) from None


class Pieces:
    """The number of rows to take at once, which falls when memory runs out."""

    _CELLS = 1 << 28  # Larger pieces are no faster.

    def __init__(self, cells_a_row: int) -> None:
        self.size = max(self._CELLS // cells_a_row, 1)

    def map[Result](self, function: Callable[[slice], Result], n_rows: int) -> Iterator[Result]:
        """`function` must change nothing if it fails."""
        start = 0
        while start < n_rows:
            stop = min(start + self.size, n_rows)
            try:
                result = function(slice(start, stop))
            except RuntimeError as error:
                if stop - start == 1 or not _is_lack_of_memory(error):
                    raise
                self.size = (stop - start) // 2
            else:
                yield result
                start = stop
