"""`brisknet segment`: files in, and a model or each image's results out."""

import json
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from brisknet.cli.console import notice, say, say_lines
from brisknet.cli.paths import check_output
from brisknet.cli.training_images import TrainingImages, cause_of
from brisknet.files import images as image_files
from brisknet.files.image_sets import RESULTS, Naming
from brisknet.model import container
from brisknet.model.atomic import replacing
from brisknet.report.overlays import overlay
from brisknet.text import counted
from brisknet.training.progress import ProgressBar
from brisknet.vision import PageSegmenter, pixels, stored


def _frames(
    naming: Naming, paths: Sequence[Path], also: Sequence[Path | None], tell: bool = False
) -> list[Path]:
    """`also` are other files that the command was given."""
    frames, others = naming.frames(paths)
    frames = [path for path in frames if path.resolve() not in [p.resolve() for p in also if p]]
    if not frames:
        only = f", only {counted(len(others), 'mask')}" * bool(others)
        raise ValueError(f"There is no PNG, JPEG or TIFF image in {paths[0]}{only}.")
    if others and tell:
        count = counted(len(others), "file")
        notice(f"passed over {count} named as masks or results, such as {others[0]}.")
    return frames


def _field(path: Path | None) -> np.ndarray | None:
    if path is None:
        return None
    image = pixels.checked_image(image_files.read_image(path))
    grey, known = pixels.grey(image), pixels.known(image, None)
    field = (grey > grey.max() / 2) & (True if known is None else known)  # Its edge may be soft.
    if not field.any():
        raise ValueError(f"{path} is black everywhere, so nothing is in the field of view.")
    return field


def train(
    segmenter: Any,
    paths: Sequence[Path],
    masks: Path | None,
    suffix: str | None,
    field: Path | None,
    output: Path | None,
    quiet: bool,
) -> None:
    for path in paths:
        path.stat()
    frames = _frames(naming := Naming(suffix), paths, [masks, field])
    output = output or Path(f"{paths[0].resolve().stem}.brisk")
    pairs = [pair for pair in zip(frames, naming.masks(frames, masks), strict=True) if pair[1]]
    check_output(output, *frames, *(mask for _, mask in pairs if mask), *[field] if field else [])
    if not pairs:
        raise ValueError(
            f"No image has a mask, such as {frames[0].stem}{suffix or '_mask'}.png for "
            f"{frames[0].name}. See --masks and --mask-suffix."
        )
    if lacking := len(frames) - len(pairs):
        notice(f"left out {counted(lacking, 'image')} with no mask.")
    files = TrainingImages(pairs, ProgressBar("Checking", 1, not quiet))  # type: ignore[arg-type]
    segmenter.shows_progress = not quiet
    segmenter.fit(files.images, files.masks, *[_field(field)] if field else [])
    stored.write(output, segmenter)
    say_lines(segmenter.summary())
    say(f"Saved {output}, trained on {counted(len(files.images), 'image')}.")


def apply(
    model: Path,
    paths: Sequence[Path],
    output: Path,
    field: Path | None,
    scale: float | None,
    overlays: bool,
    suffix: str | None,
    jobs: int | None,
    quiet: bool,
) -> bool:
    """Whether every image could be done."""
    segmenter = stored.unpack(model, container.read(model)).set_params(n_jobs=jobs)
    is_page = isinstance(segmenter, PageSegmenter)
    if (field if is_page else scale) is not None:
        raise ValueError("--field is for texture models, and --scale for pages.")
    setting, frames = (
        scale if is_page else _field(field),
        _frames(Naming(suffix), paths, [field], True),
    )
    names: dict[str, Path] = {}
    for frame in frames:
        if (other := names.setdefault(frame.stem.casefold(), frame)) != frame:
            raise ValueError(f"{other} and {frame} would have results of one name. Do them apart.")
    output.mkdir(parents=True, exist_ok=True)
    bar, done = ProgressBar("Segmenting", 1, not quiet), 0
    for number, frame in enumerate(frames, 1):
        with warnings.catch_warnings(record=True, action="always") as caught:
            fault = _apply_to(segmenter, frame, setting, output, overlays)
        for message in [f"warning: {frame}: {each.message}" for each in caught] + [fault]:
            if message:
                bar.clear()
                notice(message)
        done += not fault
        bar.count(number, len(frames), "image")
    bar.clear()
    say(f"Wrote the results for {done:,} of {counted(len(frames), 'image')} to {output}.")
    return done == len(frames)


def _apply_to(segmenter: Any, frame: Path, setting: Any, output: Path, overlays: bool) -> str:
    """What was wrong with the image, if anything. A failure to write ends the command."""
    try:
        image = image_files.read_image(frame)
    except (ValueError, OSError) as error:
        return f"error: {cause_of(error)}"
    try:
        labels, regions = segmenter.segment(image, setting)
    except ValueError as error:
        return f"error: {frame}: {error}"
    stem, trained = output / frame.stem, segmenter.trained
    image_files.write_labels(f"{stem}_{RESULTS[0]}", labels)
    found = {"image": frame.name, "width": image.shape[1], "height": image.shape[0]}
    with replacing(f"{stem}_regions.json") as temporary:
        listed = [region._asdict() for region in regions]
        temporary.write_text(json.dumps(found | {"regions": listed}, indent=1) + "\n")
    if overlays:
        values = np.delete(segmenter.classes_, trained.background, axis=0)
        boxes = regions if isinstance(segmenter, PageSegmenter) else ()
        image_files.write_picture(f"{stem}_{RESULTS[1]}.jpg", overlay(image, labels, values, boxes))
    return ""
