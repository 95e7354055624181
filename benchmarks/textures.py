"""The 16 co-occurrence features of windows of two real textures, by scikit-image."""

import numpy as np
from skimage import data
from skimage.feature import graycomatrix, graycoprops

WINDOW, LEVELS = 16, 32
ANGLES = np.arange(4) * np.pi / 4
MEASURES = ("ASM", "correlation", "homogeneity", "entropy")


def window_features(image, corners, side=WINDOW):
    """`graycoprops` takes 64 windows at a time, in the place of distances."""
    levels, rows = image // (256 // LEVELS), []
    for at in range(0, len(corners), 64):
        windows = (
            levels[top : top + side, left : left + side] for top, left in corners[at : at + 64]
        )
        pairs = np.concatenate([graycomatrix(own, [1], ANGLES, LEVELS, True) for own in windows], 2)
        rows.append(np.hstack([graycoprops(pairs, measure) for measure in MEASURES]))
    return np.concatenate(rows)


def _features(image, count, rng):
    return window_features(image, rng.integers(np.array(image.shape) - WINDOW + 1, size=(count, 2)))


def grass_and_gravel():
    """1,200 training windows from the images' upper halves, and 2,000 test ones from the lower."""
    rng, images = np.random.default_rng(0), (data.grass(), data.gravel())
    for half, count in ((slice(256), 600), (slice(256, None), 1000)):
        X = np.concatenate([_features(image[half], count, rng) for image in images])
        yield X, np.repeat(["grass", "gravel"], count)
