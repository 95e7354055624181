"""The arguments of `brisknet segment train` and `brisknet segment apply`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from brisknet.cli.options import Jobs, ModelPath, Quiet, Seed, option

app = typer.Typer(help="Label the pixels of images or pages.", rich_markup_mode=None)

Images = Annotated[list[Path], typer.Argument(help="PNG, JPEG or TIFF files, or folders of them.")]
Field = Annotated[
    Path | None, option("An image that is black outside the field of view.", metavar="FILE")
]
Suffix = Annotated[str | None, option("What a mask adds to its image's name. Default _mask.")]


class Kind(StrEnum):
    texture = "texture"
    page = "page"


def _mask_value(text: str | None) -> Any:
    if text is None:
        return None
    try:
        parts = [*bytes.fromhex(text[1:])] if text[:1] == "#" else [*map(int, text.split(","))]
    except ValueError:
        raise ValueError(f"--unlabeled takes 0, 255,0,0 or #ff0000, not {text!r}.") from None
    return parts[0] if len(parts) == 1 else tuple(parts)


@app.command()
def train(
    images: Images,
    output: Annotated[
        Path | None,
        option("The model file; by default the first name with .brisk.", "--output", "-o"),
    ] = None,
    model: Annotated[Kind, option("texture, the default, or page.")] = Kind.texture,
    masks: Annotated[
        Path | None, option("Their folder, or a file. By default beside the images.", exists=True)
    ] = None,
    mask_suffix: Suffix = None,
    unlabeled: Annotated[
        str | None, option("The mask value or colour that means unpainted.", metavar="VALUE")
    ] = None,
    field: Field = None,
    features: Annotated[str | None, option("For texture: full, or the paper's 16 alone.")] = None,
    window: Annotated[int | None, option("A window's side. Default 16, or 7 for pages.")] = None,
    step: Annotated[int | None, option("For texture: between windows. Default 8.")] = None,
    scales: Annotated[str | None, option("For texture: reductions. Default 1,4.")] = None,
    levels: Annotated[int | None, option("For texture: grey levels. Default 32.")] = None,
    value_range: Annotated[str | None, option("For texture: such as 0,4095.")] = None,
    balanced: Annotated[bool, option("For texture: equally likely classes.", "--balanced")] = False,
    solver: Annotated[str | None, option("For texture: as in brisknet train.")] = None,
    min_area: Annotated[int | None, option("For pages: the smallest box, in pixels.")] = None,
    hidden: Annotated[str | None, option("Layer sizes, such as 20,20.", metavar="SIZES")] = None,
    windows: Annotated[int | None, option("How many to train on.")] = None,
    seed: Seed = 0,
    jobs: Jobs = None,
    quiet: Quiet = False,
) -> None:
    """Learn from images and their label masks, and save the model."""
    from brisknet.cli import searching, segment
    from brisknet.vision import PageSegmenter, TextureSegmenter

    settings = {
        "unlabeled": _mask_value(unlabeled),
        "features": features,
        "window": window,
        "step": step,
        "scales": scales and searching.numbers("--scales", scales, int),
        "levels": levels,
        "value_range": value_range and searching.numbers("--value-range", value_range, float),
        "class_weight": "balanced" if balanced else None,
        "solver": solver,
        "min_area": min_area,
        "hidden_layer_sizes": hidden and searching.layer_sizes(hidden),
        "n_windows": windows,
        "random_state": seed,
        "n_jobs": jobs,
    }
    settings = {name: value for name, value in settings.items() if value is not None}
    segmenter = PageSegmenter() if model == Kind.page else TextureSegmenter()
    others = [
        *settings.keys() - segmenter.get_params().keys(),
        *["field"] * bool(field and model == Kind.page),
    ]
    if others:
        name = min(others).replace("class_weight", "balanced").replace("_", "-")
        raise ValueError(f"--{name} is not an option of --model {model}.")
    segmenter.set_params(**settings)
    segment.train(segmenter, images, masks, mask_suffix, field, output, quiet)


@app.command()
def apply(
    model: ModelPath,
    images: Images,
    output: Annotated[Path, option("The folder to write to.", "--output", "-o")] = Path(
        "segmented"
    ),
    field: Field = None,
    scale: Annotated[
        float | None, option("For pages: their resolution over that of training.")
    ] = None,
    overlays: Annotated[bool, option("Also paint the labels over each image.")] = True,
    mask_suffix: Suffix = None,
    jobs: Jobs = None,
    quiet: Quiet = False,
) -> None:
    """Write a label image, an overlay and the regions as JSON, for each image."""
    from brisknet.cli import segment

    if not segment.apply(model, images, output, field, scale, overlays, mask_suffix, jobs, quiet):
        raise typer.Exit(1)
