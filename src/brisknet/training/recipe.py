"""The settings of a fit. docs/estimators.md says what each means."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, fields
from functools import cache, partial
from numbers import Real
from typing import Any

import numpy as np

from brisknet.checks import check_setting, is_between, is_count
from brisknet.core.network import float_type
from brisknet.core.threads import check_n_jobs
from brisknet.kernels.codes import ACTIVATIONS
from brisknet.model.cells import missing_names
from brisknet.model.dates import ORDERS
from brisknet.model.decoding import SQUASHED_RANGES

SOLVERS = (
    "auto",
    "adam",
    "lbfgs",
    "bp",
    "momentum",
    "abp",
    "nmbpvs",
    "nmbbp",
    "rprop",
    "scg",
    "lm",
    "bayes",
)
SECOND_ORDER = ("lm", "bayes")  # They suit a small, smooth network.
MAX_CENTRES = 5000


def _is_amount(value: Any) -> bool:
    return is_between(value, 0, math.inf) or (isinstance(value, Real) and value == 0)


# Each group of settings, with its defaults. An estimator inherits its `__init__` from one of them.
@dataclass(eq=False, repr=False, kw_only=True)
class Settings:
    solver: str = "auto"
    alpha: float = 0.0
    weight_decay: float | str = "auto"
    batch_size: int | str = "auto"
    learning_rate_init: float | None = None
    momentum: float = 0.9
    beta_1: float = 0.9
    beta_2: float = 0.99
    epsilon: float = 1e-8
    max_iter: int = 500
    tol: float | None = None
    n_iter_no_change: int | str = "auto"
    loss_goal: float | None = None
    error_goal: float | None = None
    early_stopping: bool = True
    validation_fraction: float = 0.15
    holdout: str = "random"
    refit: bool = True
    numeric_bins: int | str = "auto"
    clip: float | None = 4.0
    missing_values: Any = None
    date_order: str | None = None
    dtype: Any = "float32"
    device: str = "cpu"
    n_jobs: int | None = None
    random_state: Any = None
    warm_start: bool = False
    verbose: int = 0


@dataclass(eq=False, repr=False, kw_only=True)
class _ForClasses(Settings):
    class_weight: Mapping[Any, float] | str | None = None
    threshold: float | None = None


@dataclass(eq=False, repr=False)
class MLPSettings(Settings):
    hidden_layer_sizes: Sequence[int] | int | str = "auto"
    activation: str = "auto"
    _: KW_ONLY
    output_activation: str | None = None
    init: str = "auto"


@dataclass(eq=False, repr=False, kw_only=True)
class MLPClassifierSettings(MLPSettings, _ForClasses):
    loss: str = "log_loss"


@dataclass(eq=False, repr=False)
class RBFSettings(Settings):
    n_centers: int | str = "auto"
    _: KW_ONLY
    learn_metric: bool = True


@dataclass(eq=False, repr=False, kw_only=True)
class RBFClassifierSettings(RBFSettings, _ForClasses):
    hidden_layer_sizes: Sequence[int] | int | str = ()
    activation: str = "auto"


@cache
def setting_names(model: str, regression: bool) -> set[str]:
    groups = {
        "mlp": (MLPClassifierSettings, MLPSettings),
        "rbf": (RBFClassifierSettings, RBFSettings),
    }
    return {field.name for field in fields(groups[model][regression])}


@dataclass(kw_only=True)
class Recipe(MLPClassifierSettings):
    """Settings that have been checked, for either kind of network."""

    model: str = "mlp"
    n_centers: int | str = RBFSettings.n_centers
    learn_metric: bool = RBFSettings.learn_metric

    def __post_init__(self) -> None:
        require = partial(check_setting, self)
        sizes: Any = self.hidden_layer_sizes
        sizes = sizes if isinstance(sizes, list | tuple | np.ndarray) else [sizes]
        counts = all(is_count(size, 1) for size in sizes)
        require("hidden_layer_sizes", "positive integers", counts, "auto")
        require("activation", "", False, "auto", *ACTIVATIONS)
        require("output_activation", "", False, None, *SQUASHED_RANGES)
        require("init", "", False, "auto", "glorot", "nguyen_widrow")
        require("loss", "", False, "log_loss", "squared_error")
        require("solver", "", False, *SOLVERS)
        require("alpha", "0 or more", _is_amount(self.alpha))
        require("weight_decay", "0 or more", _is_amount(self.weight_decay), "auto")
        for name in ("tol", "loss_goal", "error_goal"):
            require(name, "0 or more", _is_amount(getattr(self, name)), None)
        require("max_iter", "a positive integer", is_count(self.max_iter, 1))
        for name in ("batch_size", "n_iter_no_change"):
            require(name, "a positive integer", is_count(getattr(self, name), 1), "auto")
        for name in ("learning_rate_init", "clip"):
            require(name, "above 0", is_between(getattr(self, name), 0, math.inf), None)
        require("epsilon", "above 0", is_between(self.epsilon, 1e-30, math.inf))
        for name in ("momentum", "beta_1", "beta_2"):
            beta = getattr(self, name)
            require(name, "at least 0 and below 1", _is_amount(beta) and beta < 1)
        for name in ("early_stopping", "refit", "warm_start", "learn_metric"):
            require(name, "True or False", isinstance(getattr(self, name), bool | np.bool_))
        require(
            "validation_fraction", "between 0 and 1", is_between(self.validation_fraction, 0, 1)
        )
        require("threshold", "between 0 and 1", is_between(self.threshold, 0, 1), None)
        require("holdout", "", False, "random", "tail")
        bins = self.numeric_bins
        require("numeric_bins", "0 to 128", is_count(bins, 0) and int(bins) <= 128, "auto")
        require("date_order", "", False, None, *ORDERS)
        by_class = isinstance(self.class_weight, Mapping)
        valid = by_class and all(map(_is_amount, self.class_weight.values()))  # type: ignore[union-attr]
        require("class_weight", "a dict of weights of 0 or more", valid, None, "balanced")
        require("missing_values", "a value or a list", not isinstance(self.missing_values, Mapping))
        require("device", "", False, "cpu", "cuda")
        seed = self.random_state
        generator = isinstance(seed, np.random.RandomState | np.random.Generator)
        require(
            "random_state", "a NumPy generator or 0 or more", generator or is_count(seed, 0), None
        )
        require("model", "", False, "mlp", "rbf")
        count = self.n_centers
        valid = is_count(count, 1) and int(count) <= MAX_CENTRES
        require("n_centers", f"1 to {MAX_CENTRES}", valid, "auto")
        own = setting_names(self.model, False) | {"model"}
        for field in fields(self):
            if field.name not in own and getattr(self, field.name) != field.default:
                raise ValueError(f"{field.name} is not a setting of an {self.model.upper()} model.")
        float_type(self.dtype)
        check_n_jobs(self.n_jobs)

    @property
    def missing(self) -> tuple[str, ...]:
        return missing_names(self.missing_values)

    @property
    def has_gaussians(self) -> bool:
        """Whether it is the RBF network of Gaussians, then a linear layer."""
        return self.model == "rbf" and np.size(self.hidden_layer_sizes) == 0

    @property
    def has_class_centres(self) -> bool:
        """Whether it is the RBF network of dense layers, then a centre for each class."""
        return self.model == "rbf" and not self.has_gaussians

    def squash(self, regression: bool) -> str | None:
        """The outputs' activation, if they have one."""
        if not regression and self.loss == "squared_error":
            return self.output_activation or "logistic"
        if not regression and self.output_activation is not None:
            raise ValueError("A classifier's output_activation needs loss='squared_error'.")
        return self.output_activation

    def generator(self) -> np.random.Generator:
        """As in scikit-learn, None follows `numpy.random.seed`."""
        seed = self.random_state
        if seed is None or isinstance(seed, np.random.RandomState):
            seed = (seed or np.random).randint(2**31 - 1)
        return np.random.default_rng(seed)
