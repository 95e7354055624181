"""A fixed-point model as C. In the templates, @ is its name and @@ that in capitals."""

import numpy as np

from brisknet.core.integers import IntegerLayer, IntegerNetwork
from brisknet.core.network import by_column
from brisknet.exporting.c import rows
from brisknet.exporting.c.text import Constants, number, string, type_of
from brisknet.fixed.model import FixedModel
from brisknet.kernels.codes import GAP_READING, MOST_READING, RAMP
from brisknet.model.cells import numeric_codes

_DECLARATIONS = """
/* The network alone. Codes beyond %(bits)d bits saturate. */
void @_network(const int16_t codes[@@_INPUTS], int32_t outputs[@@_OUTPUTS]);

/* From its outputs: %(meaning)s */
typedef %(value)s @_value;
void @_decide(const int32_t outputs[@@_OUTPUTS], @_value results[@@_TARGETS]);
%(counts)s
#ifndef @@_INTEGER_ONLY /* Define it to leave out all that uses floats. */
%(level)s/* From a raw row, in which NAN is a gap. Results are class numbers, or values with units.
   Both return 0, or the number from 1 of the first column that training never covered. */
int @_encode(const double row[@@_COLUMNS], int16_t codes[@@_INPUTS]);
int @_predict(const double row[@@_COLUMNS], double results[@@_TARGETS]);
#endif
"""
_COUNT_DECLARATIONS = """
/* From a row of whole numbers, with no float. They return as @_encode does. */
#define @@_GAP INT32_MIN
int @_encode_counts(const int32_t row[@@_COLUMNS], int16_t codes[@@_INPUTS]);
int @_predict_counts(const int32_t row[@@_COLUMNS], @_value results[@@_TARGETS]);
"""

_UNITS = f"""
typedef char right_shifts_keep_the_sign[-5 >> 1 == -3 ? 1 : -1];
#define AT_MOST(x, high) ((x) > (high) ? (high) : (x))
#define AT_LEAST(x, low) ((x) < (low) ? (low) : (x))
#define SATURATED(x, low, high) AT_MOST(AT_LEAST(x, low), high) /* This form needs no branch. */
#define GAP_READING {number(GAP_READING, np.int32)}

/* Writes the codes of all units that read one slot. */
static inline void expand(int32_t slot, int64_t plain, int is_gap, int16_t codes[]) {{
    int32_t reading = (int32_t)SATURATED(plain, -{MOST_READING}, {MOST_READING});
    int32_t bend = bends[slot], size = reading < 0 ? -reading : reading;
    if (size > bend) {{
        size = 2 * bend - (int32_t)((int64_t)bend * bend / size);
        reading = reading < 0 ? -size : size;
    }}
    for (int32_t u = first_units[slot]; u < first_units[slot + 1]; u++) {{
        int32_t left = lefts[u];
        int32_t rise = ((is_gap ? GAP_READING : reading) == left) * (2 * HIGHEST + 1);
        if (is_ramp[u]) {{
            int32_t x = is_gap ? 0 : reading;
            rise = ((SATURATED(x, left, rights[u]) - left) * factors[u] + ROUNDING) >> SHIFT;
        }}
        codes[unit_places[u]] = (int16_t)(rise - HIGHEST - 1);
    }}
}}
"""

_COUNTS = """
int @_encode_counts(const int32_t row[@@_COLUMNS], int16_t codes[@@_INPUTS]) {
    int fault = 0;
    for (int32_t c = 0; c < @@_COLUMNS; c++) {
        int is_gap = row[c] == @@_GAP%s, power = powers[c];
        int64_t x = row[c], one = 1;
        x = power >= 0 ? x * (one << power) : (x + (one << (-power - 1))) >> -power;
        expand(c, x - centres[c], is_gap, codes);
        if (!fault && !(is_gap ? counts_had_gaps[c] : row[c] >= least[c] && row[c] <= most[c]))
            fault = (int)c + 1;
    }
    return fault;
}

int @_predict_counts(const int32_t row[@@_COLUMNS], @_value results[@@_TARGETS]) {
    int16_t codes[@@_INPUTS];
    int32_t outputs[@@_OUTPUTS];
    int fault = @_encode_counts(row, codes);
    @_network(codes, outputs);
    @_decide(outputs, results);
    return fault;
}
"""

_ROWS = """
int @_encode(const double row[@@_COLUMNS], int16_t codes[@@_INPUTS]) {
    int fault = 0;
    for (int32_t slot = 0; slot < %d; slot++) {
        double x = slot_of(row, slot, &fault);
        double scaled = x != x ? 0 : (x - reading_offsets[slot]) * gains[slot] + 0.5;
        int64_t whole = (int64_t)(scaled = SATURATED(scaled, -2e9, 2e9));
        expand(slot, whole - ((double)whole > scaled), x != x, codes);
    }
    return fault;
}

int @_predict(const double row[@@_COLUMNS], double results[@@_TARGETS]) {
    int16_t codes[@@_INPUTS];
    int32_t outputs[@@_OUTPUTS];
    @_value values[@@_TARGETS];
    int fault = @_encode(row, codes);
    @_network(codes, outputs);
    @_decide(outputs, values);
    for (int t = 0; t < @@_TARGETS; t++) results[t] = (double)values[t]%s;
    return fault;
}
"""

_LAYER = """
    for (int32_t j = 0; j < %(count)d; j++) {
        const %(weight)s *row = weights%(n)d + j * %(width)d;
        %(sum)s sum = biases%(n)d[j];
        for (int32_t i = 0; i < %(width)d; i++) sum += (int32_t)row[i] * x[%(at)d + i];
        sum >>= shifts%(n)d[j];
        %(store)s;
    }
"""


def _padded_width(layer: IntegerLayer) -> int:
    """Compilers use vectors most readily on loops of whole ones."""
    width = layer.weights.shape[1]
    return width if width < 8 else width + -width % 8


def n_values(network: IntegerNetwork) -> int:
    """The 16-bit numbers that the network keeps on the stack."""
    return network.n_inputs + sum(len(layer.weights) for layer in network.layers[:-1]) + 7


def _network(network: IntegerNetwork, constants: Constants) -> str:
    layers, arrays, body, tables = network.layers, "", "", dict[bytes, str]()
    starts = np.cumsum([network.n_inputs, *(len(layer.weights) for layer in layers)])
    weight = np.int8 if network.bits <= 8 else np.int16
    for n, layer in enumerate(layers):
        width, wide = _padded_width(layer), layer.sum_bits(network.bits) > 32
        weights = np.pad(layer.weights, [(0, 0), (0, width - layer.weights.shape[1])])
        arrays += constants.array(f"weights{n}", weights, weight)
        arrays += constants.array(f"biases{n}", layer.biases, np.int64 if wide else np.int32)
        arrays += constants.array(f"shifts{n}", layer.shifts, np.uint8)
        value, after = f"SATURATED(sum, {number(layer.low, np.int64)}, {layer.high})", ""
        if layer.table is not None:
            if (name := tables.setdefault(layer.table.tobytes(), f"table{n}")) == f"table{n}":
                arrays += constants.array(name, layer.table, weight)
            after = f"    for (int32_t j = {starts[n]}; j < {starts[n + 1]}; j++) "
            after += f"x[j] = {name}[x[j] + (int32_t){-layer.low}];\n"
        store = f"x[{starts[n]} + j] = (int16_t){value}"
        if n == len(layers) - 1:
            store = f"outputs[j] = (int32_t){value}" if wide else "outputs[j] = sum"
        at = starts[layer.sources[0]] if layer.sources else 0
        kinds = {"weight": type_of(weight), "sum": "int64_t" if wide else "int32_t"}
        sizes = {"n": n, "count": len(weights), "width": width, "at": at}
        body += _LAYER % {"store": store, **sizes, **kinds} + after
    return f"""{arrays}
void @_network(const int16_t codes[@@_INPUTS], int32_t outputs[@@_OUTPUTS]) {{
    int16_t x[{n_values(network)}] = {{0}};
    for (int32_t i = 0; i < @@_INPUTS; i++)
        x[i] = (int16_t)SATURATED((int32_t)codes[i], -HIGHEST - 1, HIGHEST);
{body}}}
"""


def _units(network: IntegerNetwork, constants: Constants) -> str:
    inputs = network.inputs
    order, firsts = by_column(inputs.units, len(inputs.readings))
    kind, _, left, right, factor = inputs.units[order].T
    source = f"#define HIGHEST ((int32_t){inputs.highest})\n#define SHIFT {inputs.shift}\n"
    source += f"#define ROUNDING ((int32_t){2 ** (inputs.shift - 1)})\n"
    source += constants.array("is_ramp", kind == RAMP, np.uint8)
    tables = {"bends": inputs.readings[:, 2], "first_units": firsts, "unit_places": order}
    for name, values in (tables | {"lefts": left, "rights": right, "factors": factor}).items():
        source += constants.array(name, values, np.int32)
    return source + _UNITS


def why_no_counts(model: FixedModel) -> str | None:
    offset, gain, _ = model.integers.inputs.readings.T
    fits = (gain >= 2**-31) & (gain <= 2**30) & (np.abs(offset * gain) < 2**61)
    for column, is_fit in zip(model.encoding.slot_columns, fits, strict=True):
        if column.cycles or not is_fit:
            return f"column {column.name!r} " + (
                "has a date's cycles" if column.cycles else "is not counts"
            )
    return None


def _counts(model: FixedModel, constants: Constants) -> str:
    encoding, (offset, gain, _) = model.encoding, model.integers.inputs.readings.T
    lows, highs = np.clip(rows.bounds(encoding), -(2**31), 2**31 - 1)
    source = constants.array("powers", np.log2(gain), np.int8)
    source += constants.array("centres", offset * gain, np.int64)
    source += constants.array("least", np.ceil(lows), np.int32)
    source += constants.array("most", np.floor(highs), np.int32)
    source += constants.array("counts_had_gaps", encoding.gaps, np.uint8)
    codes = [int(c) for c in numeric_codes(encoding.missing) if c % 1 == 0 and abs(c) < 2**31]
    if not codes:
        return source + _COUNTS % ""
    source += constants.array(
        "is_count", [c.kind != "category" for c in encoding.columns], np.uint8
    )
    return (
        source + _COUNTS % f" || (is_count[c] && ({' || '.join(f'row[c] == {c}' for c in codes)}))"
    )


def value_type(model: FixedModel) -> np.dtype:
    last, network = model.integers.layers[-1], model.integers
    reach = 2.0 ** (last.sum_bits(network.bits) - 1 - last.shifts.min())
    fits = model.decoding.task != "regression" or np.abs(network.offsets).max() + reach < 2**31
    return np.dtype(np.int32 if fits else np.int64)


def _decide(model: FixedModel, constants: Constants) -> str:
    arrays, each = "", "for (int t = 0; t < @@_TARGETS; t++) results[t] ="
    if model.decoding.task == "regression":
        arrays = constants.array("value_offsets", model.integers.offsets, value_type(model))
        body = f"{each} outputs[t] + value_offsets[t];"
    elif model.integers.n_outputs == model.decoding.n_targets:
        body = f"{each} outputs[t] > {model.threshold};"
    else:
        body = "results[0] = 0;\n    for (int32_t j = 1; j < @@_OUTPUTS; j++)\n"
        body += "        if (outputs[j] > outputs[results[0]]) results[0] = j;"
    return f"""{arrays}
void @_decide(const int32_t outputs[@@_OUTPUTS], @_value results[@@_TARGETS]) {{
    {body}
}}
"""


def declarations(model: FixedModel) -> str:
    meaning = "each target's class number, for @_labels."
    if model.decoding.task == "regression":
        pairs = zip(model.decoding.target_names, model.integers.scales, strict=True)
        meaning = ", ".join(f"{string(name)} in units of {scale:g}" for name, scale in pairs) + "."
    return _DECLARATIONS % {
        "bits": model.integers.bits,
        "meaning": meaning,
        "value": type_of(value_type(model)),
        "counts": "" if why_no_counts(model) else _COUNT_DECLARATIONS,
        "level": rows.LEVEL_DECLARATION * rows.has_levels(model.encoding),
    }


def definitions(model: FixedModel, constants: Constants) -> str:
    network, scaled = model.integers, ""
    source = _units(network, constants) + _network(network, constants) + _decide(model, constants)
    source += "" if why_no_counts(model) else _counts(model, constants)
    source += "\n#ifndef @@_INTEGER_ONLY\n#include <math.h> /* Only for NAN. */\n"
    source += rows.reader(model.encoding, constants)
    source += constants.array("reading_offsets", network.inputs.readings[:, 0], float)
    source += constants.array("gains", network.inputs.readings[:, 1], float)
    if model.decoding.task == "regression":
        source, scaled = source + constants.array("scales", network.scales, float), " * scales[t]"
    return source + _ROWS % (len(network.inputs.readings), scaled) + "#endif\n"
