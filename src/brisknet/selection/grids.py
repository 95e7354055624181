"""The default candidates. They vary only what the recipe leaves at "auto"."""

from collections.abc import Callable, Iterator
from typing import Any

from brisknet.core.backend import MAX_CURVATURE_WEIGHTS
from brisknet.training import auto, defaults
from brisknet.training.learner import Learner
from brisknet.training.recipe import SECOND_ORDER, Recipe

Params = dict[str, Any]
_COUNT = 6
# Bins, layers and activation of the networks that are fitted into a limit.
_SMALL = [
    (0, 1, "auto"),
    (0, 2, "auto"),
    (4, 1, "auto"),
    (0, 1, "tanh"),
    (4, 2, "auto"),
    (10, 1, "auto"),
]


def default_grid(
    recipe: Recipe, learner: Callable[[Params], Learner], max_weights: int | None
) -> list[tuple[Params, Learner]]:
    """Unlike networks, since a blend gains most from those."""
    plain = learner({})
    limit, second_order = max_weights or 0, plain.recipe.solver in SECOND_ORDER
    if second_order:
        limit = min(limit or MAX_CURVATURE_WEIGHTS, MAX_CURVATURE_WEIGHTS)
    if recipe.model == "rbf":
        wishes = _radial(plain, learner, limit)
    elif second_order:
        wishes = [_layers(sizes) for sizes in ("auto", (4,), (8,), (16,), (8, 8), (16, 16), (2,))]
    else:
        wishes = _usual(plain)
    if recipe.model == "mlp" and max_weights and plain.network.n_weights > max_weights:
        wishes = [*_within(max_weights, learner), *wishes]
    if not (isinstance(recipe.hidden_layer_sizes, str) or recipe.has_gaussians):
        wishes += [{**wish, "activation": "tanh"} for wish in wishes]

    found: dict[Any, tuple[Params, Learner]] = {}
    for wish in wishes:
        params = {k: v for k, v in wish.items() if _is_auto(getattr(recipe, k)) and not _is_auto(v)}
        if len(found) < _COUNT and all(params != earlier for earlier, _ in found.values()):
            new = learner(params) if params else plain
            if new.network.n_weights <= (limit or new.network.n_weights):
                found.setdefault((*new.network.widths, new.recipe.activation), _named(params, new))
    grid = list(found.values()) or [({}, plain)]
    small = (
        plain.session.decoding.task == "regression" and len(plain.session.data) <= auto.MOST_ROWS
    )
    return grid + (
        _smooth(recipe, learner, max_weights) if small and auto.may_challenge(recipe) else []
    )


def _smooth(
    recipe: Recipe, learner: Callable[[Params], Learner], max_weights: int | None
) -> list[tuple[Params, Learner]]:
    """The challenger that `solver="auto"` would try, if it is affordable."""
    params = {"solver": "bayes", "max_iter": min(recipe.max_iter, auto.MOST_EPOCHS)}
    smooth = learner(params)
    widths, size = smooth.network.widths, smooth.network.n_weights
    if max_weights and size > max_weights and _is_auto(recipe.hidden_layer_sizes):
        params |= _layers((max(_widest(widths[0], widths[-1], 1, max_weights), 1),))
        smooth = learner(params)
    return [_named(params, smooth)] if auto.is_affordable(smooth.network) else []


def _is_auto(value: Any) -> bool:
    return isinstance(value, str) and value == "auto"


def _layers(sizes: Any, bins: int | str = "auto") -> Params:
    return {"hidden_layer_sizes": sizes} | ({} if bins == "auto" else {"numeric_bins": bins})


def _named(params: Params, learner: Learner) -> tuple[Params, Learner]:
    sizes = tuple(learner.network.widths[1:-1])
    own = (
        {"n_centers": sizes[-1]} if learner.recipe.has_gaussians else {"hidden_layer_sizes": sizes}
    )
    return params | own, learner


def _radial(plain: Learner, learner: Callable[[Params], Learner], limit: int) -> list[Params]:
    session, recipe = plain.session, plain.recipe
    bins = defaults.usual_bins(len(session.data), session.encoding.n_numbers)
    bins *= recipe.learn_metric and recipe.solver not in SECOND_ORDER
    if not recipe.has_gaussians:
        sizes = ("auto", (64, 32), (32,), (16,), (8,), (4,))
        return [_layers(layers, count) for layers in sizes for count in (0, bins)]
    few, wishes = min(bins, defaults.GAUSSIAN_BINS), []
    for divisor, n_bins in ((1, few), (1, 0), (3, bins), (3, 0), (9, 0), (9, few)):
        count = plain.network.widths[-2]
        if limit:
            one, two = (
                learner({"n_centers": n, "numeric_bins": n_bins}).network.n_weights for n in (1, 2)
            )
            count = min(count, (limit - one) // (two - one) + 1)
        wishes.append({"n_centers": max(count // divisor, 1), "numeric_bins": n_bins})
    return wishes


def _usual(plain: Learner) -> list[Params]:
    session = plain.session
    n_numbers = session.encoding.n_numbers
    usual = defaults.bin_count(plain.recipe, len(session.data), n_numbers)
    fine = min(usual * 12 // 5, max(1024 // max(n_numbers, 1), usual), 128)
    return [
        {},
        _layers("auto", 0),
        _layers((64, 64), fine),
        _layers((64, 64, 64)),
        _layers((64,)),
        _layers((64,), 0),
        # For when some of those turn out the same, as without number columns.
        *(_layers(sizes) for sizes in ((32, 32), (16,), (128,), (8,), ())),
    ]


def _widest(n_inputs: int, n_outputs: int, depth: int, limit: int) -> int:
    def weights(size: int) -> int:
        return (n_inputs + 1) * size + (depth - 1) * (size + 1) * size + (size + 1) * n_outputs

    return max((size for size in range(1, 129) if weights(size) <= limit), default=0)


def _within(limit: int, learner: Callable[[Params], Learner]) -> Iterator[Params]:
    """The widest networks that a limit allows, and then narrower ones."""
    linear = {bins: learner(_layers((), bins)).network.widths for bins in (0, 4, 10)}
    for share in (1, 2, 4):
        for bins, depth, activation in _SMALL:
            n_inputs, n_outputs = linear[bins]
            if size := _widest(n_inputs, n_outputs, depth, limit) // share:
                yield _layers((size,) * depth, bins) | {"activation": activation}
    yield from (_layers((), bins) for bins in linear)
