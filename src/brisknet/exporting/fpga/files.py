"""Writes a circuit as Verilog, with its test bench and a description of its ports."""

import shlex
import shutil
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from brisknet.exporting.fpga.circuit import Circuit, Design
from brisknet.exporting.results import Exported, ExportError, identifier, write_all
from brisknet.fixed import report
from brisknet.fixed.model import FixedModel
from brisknet.kernels.codes import GAP, RAMP
from brisknet.model.probes import probe_codes, probe_rows

_PORTS = """{name}_network: {summary}

clk, rst                       One clock, rising edge. Hold the reset high for 2 clocks or more.
in_data, in_valid, in_ready    {n_inputs} signed codes of {bits} bits a pattern, in the order below.
out_data, out_valid, out_ready {n_outputs} signed outputs of {out_bits} bits.
out_last                       High with a pattern's last output.
A word moves in each clock in which valid and ready are both high. Either side may stall.

To test it: {verilator} {name}_bench {name}_bench.v {file} && obj_dir/V{name}_bench
"""


def verilog_of(design: Design, name: str) -> bytes:
    from amaranth.back import verilog

    return verilog.convert(Circuit(design), name=f"{name}_network", emit_src=False).encode()


def _formats(model: FixedModel) -> Iterator[str]:
    inputs, decoding = model.integers.inputs, model.decoding
    yield "A reading r is floor((x - offset) * gain + 0.5)."
    yield "Past its bend b, |r| becomes 2b - b*b // |r|."
    yield "FixedModel.encode and the C export compute these codes from a raw row."
    columns, meanings = model.encoding.slot_columns, report.slot_meanings(model)
    for slot, (column, (offset, gain, bend)) in enumerate(
        zip(columns, inputs.readings.tolist(), strict=True)
    ):
        scaling = f"offset {offset!r}, gain {gain!r}, bend {bend:.0f}"
        yield f"r{slot}: {column.name!a}, {meanings[slot]}; {scaling}"
    low, high = -inputs.highest - 1, inputs.highest
    for number, (kind, slot, left, right, factor) in enumerate(inputs.units.tolist()):
        if kind == RAMP:
            rise = (
                f"(clamp(r{slot}, {left}, {right}) - {left}) * {factor} + {2 ** (inputs.shift - 1)}"
            )
            yield f"Code {number}: (({rise}) >> {inputs.shift}) - {-low}; a gap reads as 0"
        else:
            levels = (*columns[slot].levels, "any other level")
            test = "a gap" if kind == GAP else f"{left}, {levels[min(left, len(levels) - 1)]!a}"
            yield f"Code {number}: {high} if r{slot} is {test}, else {low}"
    yield ""
    for number in range(decoding.n_outputs):
        if decoding.task == "regression":
            name = decoding.target_names[number]
            yield f"Output {number}: {name!a} = {report.meaning(model, number)}"
        elif decoding.n_outputs == decoding.n_targets:
            first, second = decoding.classes[number].tolist()
            yield f"Output {number}: {second!a} if above {model.threshold}, else {first!a}"
        else:
            label = decoding.classes[0].tolist()[number]
            yield f"Output {number}: the score of {label!a}; the first largest wins"


def _check(
    design: Design, name: str, verilog: bytes, files: dict[str, bytes], codes: np.ndarray
) -> str:
    from brisknet.exporting.fpga import bench

    if shutil.which("verilator"):
        count, _, clocks = bench.run_verilator(name, verilog, files)
        return (
            f"Checked the Verilog in Verilator on {count:,} patterns, with extremes and stalls: no "
            f"bit differs, at {clocks:,} clocks a pattern."
        )
    some = codes[:: len(codes) // min(max(100_000 // design.network.n_multiplies, 2), 50)]
    if not np.array_equal(bench.simulate(design, some), design.network.run(some)):
        raise ExportError("The circuit differs from the model.")
    return (
        f"Checked the design in Amaranth's simulator on {len(some)} patterns: no bit differs. "
        "Install Verilator to check the Verilog itself."
    )


def write(
    model: FixedModel, path: Path, check: bool, multipliers: int | None, tables: bool
) -> Exported:
    from brisknet.exporting.fpga import bench

    name, network = identifier(path), model.integers
    design = Design.of(network, multipliers, tables)
    codes = probe_codes(network, network.inputs.codes(model.encoding.slots(probe_rows(model, 200))))
    verilog, files = verilog_of(design, name), bench.bench_files(design, name, codes)
    checked = _check(design, name, verilog, files, codes) if check else None
    ports = _PORTS.format(
        name=name,
        summary=design.summary(),
        n_inputs=network.n_inputs,
        n_outputs=network.n_outputs,
        bits=network.bits,
        out_bits=design.output_bits,
        verilator=bench.VERILATOR,
        file=shlex.quote(path.name),
    )
    files[f"{name}_ports.txt"] = "\n".join([ports, *_formats(model), ""]).encode()
    written = write_all(
        {path: verilog} | {path.with_name(file): text for file, text in files.items()}
    )
    return Exported(written, [f"{design.summary()}."], checked)
