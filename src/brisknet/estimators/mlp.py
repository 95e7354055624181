"""The multilayer perceptron estimators."""

from brisknet.estimators.manual import manual
from brisknet.estimators.tasks import Classifier, Regressor
from brisknet.training.recipe import MLPClassifierSettings, MLPSettings

_PARAMETERS = """
    hidden_layer_sizes : "auto" or sequence of int
        "auto" is (128, 64), or (128, 128) from 10,000 rows; for "lm" and "bayes", 100 to 600
        weights. () is a linear model.
    activation : {"auto", "relu", "tanh", "logistic", "identity"}
        "auto" is tanh for "lm" and "bayes", and otherwise ReLU.
    output_activation : {None, "logistic", "tanh"}
        Bounds the outputs. A classifier then needs `loss="squared_error"`.
    init : {"auto", "glorot", "nguyen_widrow"}
    solver : str
        "auto" is "adam", or "bayes" where that is clearly closer on a small, smooth regression.
        Also "lbfgs", "lm", "scg", "rprop", "bp", "momentum", "abp", "nmbpvs" and "nmbbp".
    numeric_bins : "auto" or int
        Piecewise-linear bins for each number column, beside its value. 0 turns them off."""
_LOSS = """
    loss : {"log_loss", "squared_error"}
        Squared error gives each class an output, by default a logistic one."""


class MLPClassifier(Classifier, MLPClassifierSettings):
    __doc__ = manual(
        "A neural network classifier for raw tables: one target, or multi-label.",
        _PARAMETERS + _LOSS,
        classifier=True,
    )
    _family = "mlp"


class MLPRegressor(Regressor, MLPSettings):
    __doc__ = manual(
        "A neural network regressor for raw tables: one target or several.",
        _PARAMETERS,
        classifier=False,
    )
    _family = "mlp"
