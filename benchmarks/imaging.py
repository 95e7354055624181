"""The speed and memory of texture features and of both segmenters, on scikit-image's pictures."""

import tracemalloc
from functools import partial
from importlib.util import find_spec

import numpy as np
from common import best_of_turns, seconds, show, timed
from skimage import data as pictures
from textures import window_features

import brisknet as bn
from brisknet.core.threads import thread_count

SIDE, WINDOW, LEVELS = 1024, 15, 32  # xarray-spatial takes only odd windows.


def spatial_seconds(image):
    """Its best of one thread, and of Dask's threads. It averages the four angles."""
    import xarray
    from xrspatial import glcm_texture

    def run(raster):
        measures = ["energy", "correlation", "homogeneity", "entropy"]
        return glcm_texture(raster, measures, WINDOW, LEVELS).compute()

    raster = xarray.DataArray(image.astype(float), dims=("y", "x"))
    run(raster[:32, :32])
    rasters = [raster, raster.chunk({"y": len(image) // thread_count(None)})]
    return min(timed(run, each)[0] for each in rasters)


def texture_rows():
    for name in ("camera", "grass"):
        image = np.tile(getattr(pictures, name)(), (2, 2))
        for window, step in ((WINDOW, 1), (16, 16)):
            ours = partial(bn.vision.texture_features, image, window, step, LEVELS)
            found = ours()
            corners = np.random.default_rng(0).integers(len(found), size=(500, 2))
            each, theirs = timed(window_features, image, corners * step, window)
            assert np.allclose(found[*corners.T], theirs, rtol=0, atol=1e-11)
            time, count = seconds(ours), len(found) ** 2
            spatial = spatial_seconds(image) / time if step == 1 else "-"
            yield [name, window, step, time * 1e3, each / len(corners) * count / time, spatial]


def two_textures(side):
    grass, gravel = (np.resize(p, (side, 512)) for p in (pictures.grass(), pictures.gravel()))
    mask = np.broadcast_to(np.arange(side) // 256 % 2 == 1, (side, side)).astype(np.uint8)
    return np.where(mask, *(np.tile(p, side // 512 + 1)[:, :side] for p in (gravel, grass))), mask


def page(side):
    """Text, a photograph and white paper, repeated."""
    cell, mask = np.full((512, 512), 255, np.uint8), np.zeros((512, 512), np.uint8)
    text = np.clip(pictures.page()[:160].astype(int) * 2, 0, 255)
    cell[30:190, 64:448], cell[240:496, 128:384] = text, pictures.camera()[::2, ::2]
    mask[30:190, 64:448], mask[240:496, 128:384] = 1, 2
    return [np.tile(each, (side // 512 + 1,) * 2)[:side, :side].copy() for each in (cell, mask)]


def convolution_peers(network, plane):
    """The same network as convolutions, from a padded page to labels."""
    import io

    import onnxruntime
    import torch

    layers = []
    for matrix, biases in network.unpack(network.weights):
        side = 1 if layers else 7
        layer = torch.nn.Conv2d(len(matrix) // side**2, len(biases), side)
        layer.weight.data = torch.tensor(matrix.T).reshape(layer.weight.shape)
        layer.bias.data = torch.tensor(biases)
        layers += [layer, torch.nn.Tanh()]
    module, x = torch.nn.Sequential(*layers[:-1]).eval(), torch.tensor(plane)[None, None]
    axes = {"x": {2: "rows"}}
    torch.onnx.export(
        module, x, file := io.BytesIO(), input_names=["x"], dynamic_axes=axes, dynamo=False
    )
    session = onnxruntime.InferenceSession(file.getvalue())
    module = module.to(memory_format=torch.channels_last).requires_grad_(False)

    def by_strips(logits, height):
        parts = (
            logits(plane[None, None, at : at + height + 6])[0] for at in range(0, SIDE, height)
        )
        return np.concatenate([np.where(c > np.maximum(a, b), 2, b > a) for a, b, c in parts])

    peers = {
        "ONNX Runtime": lambda rows: session.run(None, {"x": rows})[0],
        "PyTorch": lambda rows: module(torch.from_numpy(rows)).numpy(),
    }
    return {
        name: [partial(by_strips, run, n) for n in (8, 32, 128, SIDE)]
        for name, run in peers.items()
    }


def page_rows(segmenter):
    """brisknet skips margins of pure white, so it also gets a page with specks everywhere."""
    clean, ways = page(SIDE)[0], []
    specked = clean - (clean > 0) * (np.random.default_rng(0).random(clean.shape) < 0.1)
    ways.append(("brisknet", partial(segmenter.label_pixels, clean)))
    ways.append(("brisknet, with no white margin", partial(segmenter.label_pixels, specked)))
    ways.append(("brisknet, with context and boxes", partial(segmenter.predict, clean, 1)))
    if find_spec("torch") and find_spec("onnxruntime"):
        plane = np.pad(clean / np.float32(127.5) - 1, 3, "reflect")
        for name, calls in convolution_peers(segmenter.model_.networks[0], plane).items():
            assert np.mean(calls[0]() == ways[0][1]()) > 0.9999
            ways.append((name, calls[np.argmin(best_of_turns(calls, 2))]))
    times = best_of_turns([call for _, call in ways])
    for (name, _), time in zip(ways, times, strict=True):
        yield [name, time * 1e3, 1 / time, time / times[0], time / times[1]]


def memory_rows(textures, pages):
    grass, big = two_textures(10_000)[0], page(10_000)[0]
    for name, call in {
        "texture_features, tiled": partial(bn.vision.texture_features, grass),
        "TextureSegmenter.predict": partial(textures.predict, grass),
        "PageSegmenter.label_pixels": partial(pages.label_pixels, big),
        "PageSegmenter.regions, as one large page": partial(pages.regions, big, 10),
        "PageSegmenter.regions, as many pages": partial(pages.regions, big, 1),
    }.items():
        time = timed(call)[0]
        tracemalloc.start()
        size = getattr(call(), "nbytes", 0)
        yield [name, time, (tracemalloc.get_traced_memory()[1] - size) / 1e6]
        tracemalloc.stop()


def main(data):
    header = ["Picture", "Window", "Step", "ms", "scikit-image / ours", "xarray-spatial / ours"]
    show(f"Texture features of {SIDE} x {SIDE} pixels", header, texture_rows())
    textures = bn.vision.TextureSegmenter(random_state=0).fit(*two_textures(SIDE))
    pages = bn.vision.PageSegmenter(random_state=0).fit(*page(SIDE))
    header = ["Who", "ms", "Frames a second", "Over the first", "Over the second"]
    show(f"Labelling every pixel of a {SIDE} x {SIDE} page", header, page_rows(pages))
    header = ["Call", "Seconds", "MB beyond the input and the output"]
    show("10,000 x 10,000 pixels", header, memory_rows(textures, pages))
