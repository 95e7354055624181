"""A fit and its recipe in a model file. The command and the estimators share this."""

import math
from collections.abc import Collection, Mapping
from dataclasses import asdict, fields
from typing import Any

import numpy as np

from brisknet.core.network import float_type
from brisknet.model import container, schema
from brisknet.model.atomic import FilePath
from brisknet.model.container import Contents, ModelFileError
from brisknet.model.model import Model
from brisknet.training.recipe import Recipe
from brisknet.training.record import Fit, History

# Each kind of file is named after the public class that `load` returns.
KINDS = ("MLPClassifier", "MLPRegressor", "RBFClassifier", "RBFRegressor")
IMAGE_KINDS = ("TextureSegmenter", "PageSegmenter")
FIXED_KIND = "FixedModel"


def _kind_of(recipe: Recipe, model: Model) -> str:
    role = "Regressor" if model.decoding.task == "regression" else "Classifier"
    return recipe.model.upper() + role


def plain(value: Any) -> Any:
    """A setting as JSON. A random generator, or NaN as a missing code, becomes null."""
    if isinstance(value, Mapping):  # JSON would turn its keys into text.
        return {"items": [plain(item) for item in value.items()]}
    if isinstance(value, Collection) and not isinstance(value, str | bytes):
        return [plain(item) for item in value]
    if isinstance(value, np.dtype) or value is np.float32 or value is np.float64:
        return float_type(value).name
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    return value if isinstance(value, str | int | float) else None


def plain_settings(recipe: Recipe, without: Collection[str] = ()) -> dict[str, Any]:
    names = (field.name for field in fields(recipe) if field.name not in without)
    return {name: plain(getattr(recipe, name)) for name in names}


def setting_of(value: Any) -> Any:
    if isinstance(value, dict):
        return dict(map(setting_of, value["items"]))
    return tuple(map(setting_of, value)) if isinstance(value, list) else value


def pack_fit(recipe: Recipe, fit: Fit) -> Contents:
    model, arrays = schema.pack(fit.model)
    parameters = plain_settings(recipe)
    parameters["device"] = "cpu"  # A file must predict on any machine.
    history = asdict(fit.history)
    for curve in ("losses", "validation_losses"):
        arrays[curve] = np.array(history.pop(curve), np.float64)
    history["validation_score"] = plain(history["validation_score"])
    settings = {"model": model, "recipe": parameters, "history": history}
    return Contents(_kind_of(recipe, fit.model), settings, arrays)


def unpack_fit(path: FilePath, contents: Contents) -> tuple[Recipe, Fit]:
    """The settings that a file's model was trained with, and the fit."""
    if contents.kind in IMAGE_KINDS:
        raise ModelFileError(f"{path} holds a model for images. Use brisknet segment apply.")
    if contents.kind not in KINDS:
        raise ModelFileError(f"{path} holds a {contents.kind!r:.40}, which needs a newer brisknet.")
    with container.interpreting(path):
        settings, arrays = contents.settings, contents.arrays
        model = schema.unpack(settings["model"], arrays)
        recipe = Recipe(**{name: setting_of(value) for name, value in settings["recipe"].items()})
        if _kind_of(recipe, model) != contents.kind:
            raise ValueError(f"a {contents.kind} cannot do {model.decoding.task} by {recipe.model}")
        if (model.landmarks is None) == (recipe.model == "rbf"):
            raise ValueError("RBF models have landmarks, and others do not")
        curves = {name: [*map(float, arrays[name])] for name in ("losses", "validation_losses")}
        return recipe, Fit(model, History(**settings["history"], **curves))  # type: ignore[arg-type]
