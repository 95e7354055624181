"""A float model as C. In the templates, @ is its name and @@ that in capitals."""

import numpy as np

from brisknet.core.network import by_column, gaussian_rates
from brisknet.exporting.c import rows
from brisknet.exporting.c.text import Constants, number, type_of
from brisknet.kernels.codes import LEVEL, RAMP
from brisknet.model.decoding import SQUASHED_RANGES, Decoding
from brisknet.model.model import Model
from brisknet.model.units import united_units

_DECLARATIONS = """
typedef %(real)s @_real;
%(level)s
/* From a raw row, in which NAN is a gap. Results are class numbers, or values in their units.
   Both return 0, or the number from 1 of the first column that training never covered. */
int @_encode(const double row[@@_COLUMNS], @_real inputs[@@_INPUTS]);
int @_predict(const double row[@@_COLUMNS], double results[@@_TARGETS]);

void @_network(const @_real inputs[@@_INPUTS], @_real outputs[@@_OUTPUTS]);
"""
_SHARES_DECLARATION = """
/* From its outputs: one for each class, or for each of several targets its second label's. */
#define @@_PROBABILITIES %d
void @_probabilities(const @_real outputs[@@_OUTPUTS], double shares[@@_PROBABILITIES]);
"""

_ENCODE = f"""
int @_encode(const double row[@@_COLUMNS], @_real inputs[@@_INPUTS]) {{
    int fault = 0;
    for (int32_t slot = 0; slot < %d; slot++) {{
        double z = (slot_of(row, slot, &fault) - scaling[3 * slot]) * scaling[3 * slot + 1];
        double clip = scaling[3 * slot + 2];
        if (fabs(z) > clip) z = copysign(clip * (2 - clip / fabs(z)), z);
        for (int32_t u = first_units[slot]; u < first_units[slot + 1]; u++) {{
            const @_real *unit = units + 4 * u, low = unit[2], high = unit[3];
            @_real y = ((z != z ? 0 : (@_real)z) - unit[0]) * unit[1];
            if (kinds[u] != {RAMP}) y = (kinds[u] == {LEVEL} ? z == unit[0] : z != z) ? high : low;
            inputs[unit_places[u]] = y < low ? low : y > high ? high : y;
        }}
    }}
    return fault;
}}
"""
_ACTIVATIONS = {
    "identity": "y",
    "relu": "y > 0 ? y : 0",
    "tanh": "y > 20 ? 1 : 1 - 2 / (exp{f}(2 * y) + 1)",  # Several times as fast as libm's.
    "logistic": "1 / (1 + exp{f}(-y))",
    "distance": "-sqrt{f}(y)",
    "gaussian": "exp{f}(y * rest{n}[j])",
}
_LAYER = """
    for (int32_t j = 0; j < {count}; j++) {out}[j] = {start};
    for (int32_t i = 0; i < {width}; i++)
        for (int32_t j = 0; j < {count}; j++) {{
            @_real w = weights{n}[i * {count} + j];
            {out}[j] += {term};
        }}
    for (int32_t j = 0; j < {count}; j++) {{
        @_real y = {out}[j];
        {out}[j] = {activation};
    }}
"""
_PREDICT = """
int @_predict(const double row[@@_COLUMNS], double results[@@_TARGETS]) {
    @_real inputs[@@_INPUTS], outputs[@@_OUTPUTS];
    int fault = @_encode(row, inputs);
    @_network(inputs, outputs);
    %s
    return fault;
}
"""


def widest(model: Model) -> int:
    return max(max(network.widths) for network in model.networks)


def _networks(model: Model, places: list[np.ndarray], constants: Constants) -> str:
    arrays, body, n, dtype = "", "", 0, model.networks[0].dtype
    for network, own in zip(model.networks, places, strict=True):
        arrays += constants.array(f"places{n}", own, np.int32)
        body += f"\n    for (int32_t i = 0; i < {len(own)}; i++) a[i] = inputs[places{n}[i]];"
        x, out = "a", "b"
        for layer, (matrix, rest) in zip(
            network.layers, network.unpack(network.weights), strict=True
        ):
            if is_radial := layer.kind == "rbf":
                matrix, rest = matrix.T, gaussian_rates(rest)
            arrays += constants.array(f"weights{n}", matrix, dtype)
            arrays += constants.array(f"rest{n}", rest, dtype) if len(rest) else ""
            body += _LAYER.format(
                n=n,
                count=layer.size,
                width=len(matrix),
                out=out,
                start="0" if is_radial else f"rest{n}[j]",
                term=f"({x}[i] - w) * ({x}[i] - w)" if is_radial else f"{x}[i] * w",
                activation=_ACTIVATIONS[layer.activation].format(
                    f="f" * (dtype == np.float32), n=n
                ),
            )
            x, out, n = out, x, n + 1
        body += (
            f"    for (int32_t j = 0; j < @@_OUTPUTS; j++) outputs[j] += {x}[j] / {len(places)};\n"
        )
    return f"""{arrays}
void @_network(const @_real inputs[@@_INPUTS], @_real outputs[@@_OUTPUTS]) {{
    @_real a[{widest(model)}], b[{widest(model)}];
    for (int32_t j = 0; j < @@_OUTPUTS; j++) outputs[j] = 0;
{body}}}
"""


def n_shares(decoding: Decoding) -> int:
    return len(decoding.classes[0]) if decoding.task == "classification" else len(decoding.classes)


def _shares(decoding: Decoding) -> str:
    each, start = "for (int j = 0; j < @@_PROBABILITIES; j++)", ""
    if decoding.squash:
        low, high = SQUASHED_RANGES[decoding.squash]
        share = f"(outputs[j] - {number(low)}) / {number(high - low)} + 1e-30"
    elif decoding.loss == "softmax_cross_entropy":
        start = f"double peak = outputs[0];\n    {each} peak = fmax(peak, outputs[j]);\n    "
        share = "exp(outputs[j] - peak)"
    else:
        logit = "outputs[j]" if decoding.task == "multilabel" else "(2 * j - 1) * outputs[0]"
        share = f"1 / (1 + exp(-{logit}))"
    body = f"{start}{each} shares[j] = {share};"
    if decoding.task == "classification":
        body += f"\n    double total = 0;\n    {each} total += shares[j];"
        body += f"\n    {each} shares[j] /= total;"
    return f"""
void @_probabilities(const @_real outputs[@@_OUTPUTS], double shares[@@_PROBABILITIES]) {{
    {body}
}}
"""


def _decision(decoding: Decoding) -> str:
    each = "for (int t = 0; t < @@_TARGETS; t++) results[t] ="
    if decoding.task == "regression":
        return f"{each} target_units[2 * t] + target_units[2 * t + 1] * outputs[t];"
    if decoding.task == "classification" and n_shares(decoding) > 2:
        return (
            "int best = 0;\n    for (int j = 1; j < @@_OUTPUTS; j++)\n"
            "        if (outputs[j] > outputs[best]) best = j;\n    results[0] = best;"
        )
    return (
        "double shares[@@_PROBABILITIES];\n    @_probabilities(outputs, shares);\n    "
        f"{each} shares[@@_PROBABILITIES - @@_TARGETS + t] > {number(decoding.threshold or 0.5)};"
    )


def declarations(model: Model) -> str:
    level, count = (
        rows.LEVEL_DECLARATION * rows.has_levels(model.encoding),
        n_shares(model.decoding),
    )
    source = _DECLARATIONS % {"real": type_of(model.networks[0].dtype), "level": level}
    return source + _SHARES_DECLARATION % count * bool(count)


def definitions(model: Model, constants: Constants) -> str:
    encoding, decoding, n_slots = model.encoding, model.decoding, len(model.encoding.scaling)
    units, places = united_units(model.networks)
    order, firsts = by_column(units, n_slots)
    source = "#include <math.h>\n" + rows.reader(encoding, constants)
    source += constants.array("scaling", encoding.scaling, float)
    source += constants.array("first_units", firsts, np.int32)
    source += constants.array("unit_places", order, np.int32)
    source += constants.array("kinds", units[order, 0], np.uint8)
    source += constants.array("units", units[order, 2:], model.networks[0].dtype)
    source += _ENCODE % n_slots + _networks(model, places, constants)
    is_regression = decoding.task == "regression"
    source += (
        constants.array("target_units", decoding.units, float)
        if is_regression
        else _shares(decoding)
    )
    return source + _PREDICT % _decision(decoding)
