"""Each call and command for images, on odd shapes."""

import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import scripts
from commands import command, python
from imaging import page
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image
from shapes import survey
from textures import window_features

import brisknet as bn

SIZES = {"48 x 48": (48, 48), "48 x 20,000": (48, 20_000), "5,000 x 5,000": (5000, 5000)}
START = """import joblib, numpy as np, scripts
from PIL import Image
image = np.asarray(Image.open('a.png'))
"""
TRAIN = "joblib.dump(scripts.fit_pixels(image, np.asarray(Image.open('a_mask.png'))), 'peer')"
APPLY = "Image.fromarray(scripts.apply_pixels(joblib.load('peer').predict, image)).save('o.png')"


def make(name):
    """From the corner of a photograph, so that even the smallest has two classes."""
    (height, width), (image, mask) = SIZES[name], page(512)
    places = np.ix_((np.arange(height) + 220) % 512, (np.arange(width) + 110) % 512)
    return image[places], mask[places]


def windows(image):
    plane = np.pad(image / np.float32(127.5) - 1, 3, "reflect")
    return sliding_window_view(plane, (7, 7)).reshape(-1, 49)


def cases(folder, image, mask):
    for name, array in (("a.png", image), ("a_mask.png", mask)):
        Image.fromarray(array).save(folder / name)
    path = folder / "a.png"
    yield "read_image", partial(bn.read_image, path), lambda: np.asarray(Image.open(path))
    corners = 16 * np.argwhere(np.ones(np.array(image.shape) // 16))
    peer = partial(window_features, image, corners)
    yield "texture_features", partial(bn.vision.texture_features, image), peer
    train, apply = (python(folder, START + code) for code in (TRAIN, APPLY))
    fitted = []

    def fit():
        fitted[:] = [scripts.fit_pixels(image, mask)]

    def labels():
        return scripts.apply_pixels(fitted[0].predict, image)

    def regions():
        return scripts.regions_of(labels())

    peers = {"predict": labels, "label_pixels": labels, "regions": regions, "segment": regions}
    peers["predict_proba"] = lambda: scripts.apply_pixels(fitted[0].predict_proba, image)
    for kind, model, methods in (
        ("texture", bn.vision.TextureSegmenter(random_state=0), ["predict_proba"]),
        ("page", bn.vision.PageSegmenter(random_state=0), ["label_pixels"]),
    ):
        yield f"{kind}: fit", partial(model.fit, image, mask), fit
        for name in ("predict", "regions", "segment", *methods):
            yield f"{kind}: {name}", partial(getattr(model, name), image), peers[name]
        ours = partial(command, folder)
        yield f"{kind}: segment train", ours(f"segment train a.png --model {kind}"), train
        yield f"{kind}: segment apply", ours("segment apply a.brisk a.png"), apply
    some = image[:1000]  # A pixel's window takes 196 bytes.
    yield "page: windows", partial(model.windows, some), partial(windows, some)


def main(data):
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        survey("Images", partial(cases, Path(folder)), SIZES, make)
