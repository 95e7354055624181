"""Integer codes that select a kernel's behaviour. Importing them does not load Numba."""

IDENTITY, RELU, TANH, LOGISTIC = range(4)
ACTIVATIONS = {"identity": IDENTITY, "relu": RELU, "tanh": TANH, "logistic": LOGISTIC}
# These make a layer an RBF layer.
DISTANCE, GAUSSIAN = 4, 5
RADIAL = {"distance": DISTANCE, "gaussian": GAUSSIAN}
EVERY_ACTIVATION = ACTIVATIONS | RADIAL
MOST_LOG_WIDTH = 20  # A Gaussian's width stays within exp(-20) to exp(20).
NEAR = 0.01  # Added to distances in a harmonic mean, which one near 0 would otherwise rule.

# Each loss has a link, which turns raw outputs into predictions: none, softmax, logistic.
SQUARED_ERROR, SOFTMAX, BINARY = range(3)
LOSSES = {
    "squared_error": SQUARED_ERROR,
    "softmax_cross_entropy": SOFTMAX,
    "binary_cross_entropy": BINARY,
}

# How an input unit reads its column, and the fields of a unit. Model files store these.
RAMP, LEVEL, GAP = range(3)
UNIT_FIELDS = ("kind", "column", "origin", "slope", "low", "high")

# In fixed point, a slot's reading lies within this of 0, or is the mark of a gap.
MOST_READING, GAP_READING = 2**30, -(2**31)

# What a job computes. Those up to ADAM read targets; the others write a result for each row.
LOSS, GRADIENT, CURVATURE, ADAM = range(4)
SCALED, OUTPUTS, UNITS, LARGEST, SLOPES, NEAREST, FEATURES = range(4, 11)

# Faults that a job reports.
INFINITE_INPUT, OVERFLOW = 1, 2
