"""Compiles the product's own launches for an H100, with no GPU, and lists what each kernel takes.

Triton specialises on arguments, such as those equal to 1, so this goes through its usual binder.
"""

import re
import subprocess
import tempfile
from unittest.mock import Mock

import numpy as np
import torch
import triton
from triton.backends.compiler import GPUTarget

import brisknet as bn
from brisknet.core.backend import Dataset
from brisknet.gpu import card, distances, ordering
from brisknet.gpu.backend import Store, pass_for
from brisknet.gpu.population import Member, Population

SHARED_BYTES = 227 * 1024  # The most that one program may have.
compiled = {}


def compile_only(kernel, n_programs, *args, **options):
    with card.without_wgmma():
        binary = kernel.warmup(*args, grid=(n_programs,), **options, **card.OPTIONS)
    if binary.hash in compiled:
        return
    compiled[binary.hash] = binary
    assert binary.metadata.shared <= SHARED_BYTES
    assert "wgmma" not in binary.asm["ptx"]
    assert "tf32" not in binary.asm["ptx"]
    with tempfile.NamedTemporaryFile() as file:
        file.write(binary.asm["cubin"])
        file.flush()
        tool = [triton.knobs.nvidia.cuobjdump.path, "--dump-resource-usage", file.name]
        usage = re.search(r"REG:\d+ STACK:\d+", subprocess.check_output(tool, text=True))[0]
    print(kernel.__name__, usage, f"SHARED:{binary.metadata.shared}", flush=True)


def pretend():
    driver = Mock(
        get_current_target=lambda: GPUTarget("cuda", 90, 32),
        get_current_device=lambda: 0,
        get_current_stream=lambda _: 0,
    )
    triton.runtime.driver.set_active(driver)
    card.device, card.launch = lambda: torch.device("cpu"), compile_only
    card.captured = lambda step, _: step()


def launch_distances(n, d, k, dtype):
    x, centres = torch.ones(n, d, dtype=dtype), torch.ones(k, d, dtype=dtype)
    out = distances.minus_distances(x, centres)
    distances.gradients(out, x, centres, out, True, True)


def launch_passes(sizes, activation, loss, dtype, n_rows=128):
    network = bn.Network(sizes, activation, dtype=dtype)
    rows = Store().rows(Dataset(np.ones((n_rows, sizes[0])), np.ones((n_rows, 1))), network.dtype)
    weights, picks = card.upload(network.weights[None]), torch.zeros(1, n_rows, dtype=torch.int32)
    each = pass_for(network)
    each.outputs(weights, rows.X, picks)
    for back in (False, True):
        each.sums(weights, rows, picks, loss, back)
    vectors, numbers = np.tile(network.weights, (4, 1)), np.arange(n_rows)
    member = Member(network, vectors, network.penalised(), numbers)
    ordering.shuffle(picks, picks, picks[0].long())
    Population([member] * min(n_rows, 3), rows, loss, 64)


if __name__ == "__main__":
    pretend()
    for shape in ((1000, 64, 1024), (1, 1, 1)):
        for kind in (torch.float32, torch.float64):
            launch_distances(*shape, kind)
    launch_passes((16, 30, 2), "tanh", 0, "float32", 70_000)
    count = len(compiled)
    launch_passes((9, 17, 3), "tanh", 0, "float32", 999)
    assert not any(each.name == "_pass" for each in list(compiled.values())[count:])
    launch_passes((16, 64, 32, 32, 5), "relu", 1, "float32", 70_000)
    launch_passes((1, 1, 1), "logistic", 2, "float32", 1)
    launch_passes((100, 70, 3000), "tanh", 1, "float64")
