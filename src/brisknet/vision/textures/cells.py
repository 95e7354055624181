"""An image as a grid of square cells, each with the features of windows centred on it."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.ndimage import uniform_filter

from brisknet.checks import is_count
from brisknet.core.cooccurrence import write_features
from brisknet.vision import pixels, tiling
from brisknet.vision.pixels import Span
from brisknet.vision.texture import check_windows
from brisknet.vision.tiling import Tile, tiles

_TILE_PIXELS, _TILE_CELLS = 768, 160  # A side's most.


@dataclass(frozen=True)
class Layout:
    window: int
    step: int  # A cell's side.
    levels: int
    scales: tuple[int, ...]  # At each, pixels are means of so many a side. Each divides `step`.
    channels: int  # Whose means and deviations are features too: 3, 1 for grey, or 0.

    @classmethod
    def checked(cls, window: Any, step: Any, levels: Any, scales: Any, channels: int) -> "Layout":
        check_windows(window, step, levels)
        factors = [*scales] if np.iterable(scales) else [scales]
        valid = 0 < len(factors) <= 8 and all(is_count(factor, 1) for factor in factors)
        if not (valid and all(b % a == 0 for a, b in pairwise([*factors, step]))):
            raise ValueError(
                f"Each of the scales must divide the next, and the last the step of {step}; "
                f"{scales!r} do not."
            )
        if step > 256 or window * factors[-1] > 1024 or channels not in (0, 1, 3):
            raise ValueError("step is limited to 256 pixels, and window x scale to 1,024.")
        return cls(int(window), int(step), int(levels), tuple(map(int, factors)), channels)

    @property
    def spreads(self) -> list[int]:
        """The sides, in cells, over which colours are taken."""
        sides = [self.window * scale for scale in (*self.scales, 2 * self.scales[-1])]
        return [1, *(side // self.step // 2 * 2 + 1 for side in sides)] if self.channels else []

    @property
    def n_features(self) -> int:
        return 16 * len(self.scales) + (0, 2, 0, 8)[self.channels] * len(self.spreads)

    def grid(self, image: np.ndarray) -> tuple[int, int]:
        return -(-image.shape[0] // self.step), -(-image.shape[1] // self.step)

    def tiles(self, image: np.ndarray) -> list[Tile]:
        side = min(max(_TILE_PIXELS // self.step, 8), _TILE_CELLS)
        return tiles(self.grid(image), side, side)


def _across(lines: np.ndarray, side: int) -> np.ndarray:
    total = lines[:, ::side].copy()
    for first in range(1, side):
        total += lines[:, first::side]
    return total


def _block_sums(values: np.ndarray, side: int, squared: bool = False) -> np.ndarray:
    """Of float32 (rows, columns, ...), which are multiples of `side`."""
    if side == 1 and not squared:
        return values
    bands = values.reshape(len(values) // side, side, -1)
    lines = np.einsum("ijk,ijk->ik", bands, bands) if squared else bands.sum(axis=1)
    return _across(lines.reshape(-1, *values.shape[1:]), side)


def _padded(array: np.ndarray, pads: list[tuple[int, int]], value: float = 0) -> np.ndarray:
    pads = pads + [(0, 0)] * (array.ndim - 2)
    return np.pad(array, pads, constant_values=value) if np.any(pads) else array


class Patch:
    """The pixels around a tile, in whole cells. Those beyond the image count as unknown."""

    def __init__(
        self, image: np.ndarray, field: np.ndarray | None, span: Span, layout: Layout, tile: Tile
    ) -> None:
        self._layout, self._span, step = layout, span, layout.step
        reach = -(-layout.window * layout.scales[-1] // (2 * step))
        reach = max([reach, *(side // 2 for side in layout.spreads)])
        wider = tiling.widened(tile, reach, layout.grid(image))
        self._tile, area = tiling.within(tile, wider), tiling.scaled(wider, step)
        part = image[area]
        known = pixels.known(part, None if field is None else field[area])
        pads = [(0, -size % step) for size in part.shape[:2]]
        if known is None and np.any(pads):
            known = np.ones(part.shape[:2], bool)
        self._known = None if known is None else _padded(known, pads)
        self._pixels = _padded(pixels.colours(part), pads)
        self._counts = np.full(np.floor_divide(self._pixels.shape[:2], step), step**2, np.float32)
        if self._known is not None:
            self._counts = _block_sums(self._known.astype(np.float32), step)

    def coverage(self) -> np.ndarray:
        """The known pixels in each of the tile's cells."""
        return self._counts[self._tile]

    def features(self) -> np.ndarray:
        """(rows, columns, features), in float32."""
        layout, shape = self._layout, tiling.size(self._tile)
        out, grey = np.empty((*shape, layout.n_features), np.float32), pixels.grey(self._pixels)
        shares, counts, before = self._shares(grey), None, 1
        if self._known is not None:
            counts = self._known.astype(np.float32)
        for number, scale in enumerate(layout.scales):
            shares = _block_sums(shares, scale // before)
            counts = None if counts is None else _block_sums(counts, scale // before)
            if scale == 1:
                levels = self._span.levels(grey, layout.levels, self._known)
            else:
                means = shares / (scale**2 if counts is None else np.maximum(counts, 1))
                levels = np.minimum(means * layout.levels, layout.levels - 1).astype(np.int16)
                if counts is not None:
                    levels[counts == 0] = layout.levels
            self._write_texture(levels, scale, out[..., 16 * number : 16 * number + 16])
            before = scale
        if layout.channels:
            colours = grey[..., None] if layout.channels == 1 else self._pixels
            out[..., 16 * len(layout.scales) :] = self._colours(self._shares(colours))
        return out

    def _shares(self, plane: np.ndarray) -> np.ndarray:
        """Of the span, from 0 to 1. Unknown pixels are 0."""
        span = self._span
        if plane.dtype == np.uint8 and (span.low, span.width) == (0, 256):
            shares = np.multiply(plane, np.float32(1 / 256))
        else:
            with np.errstate(over="ignore", invalid="ignore"):
                shares = np.subtract(plane, span.low, dtype=float) / span.width
            shares = np.clip(np.nan_to_num(shares, copy=False), 0, 1).astype(np.float32)
        if self._known is not None:
            shares[~self._known] = 0
        return shares

    def _write_texture(self, levels: np.ndarray, scale: int, out: np.ndarray) -> None:
        layout, step = self._layout, self._layout.step // scale
        area, pads = [], []
        for run, size in zip(self._tile, levels.shape, strict=True):
            start = run.start * step + (step - layout.window) // 2
            stop = start + (run.stop - run.start - 1) * step + layout.window
            area.append(slice(max(start, 0), stop))
            pads.append((max(-start, 0), max(stop - size, 0)))
        levels = _padded(levels[*area], pads, layout.levels)
        write_features(levels, layout.levels, layout.window, step, 1, out)

    def _colours(self, shares: np.ndarray) -> np.ndarray:
        """Means and deviations; then red's and green's shares, which the light hardly moves."""
        step, count = self._layout.step, shares.shape[2]
        sums = np.moveaxis(
            np.dstack([_block_sums(shares, step, both) for both in (False, True)]), 2, 0
        )
        table, features = np.array([*sums, self._counts], float), []
        for side in self._layout.spreads:
            totals = uniform_filter(table, (1, side, side), mode="constant")[:, *self._tile]
            totals[:-1] /= np.where(totals[-1] > 1e-6, totals[-1], np.nan)
            means, squares = totals[:count], totals[count:-1]
            features += [*means, *np.sqrt(np.maximum(squares - means**2, 0))]
            if count == 3:
                features += [*(means[:2] + 0.01) / (means.sum(axis=0) + 0.03)]
        return np.stack(features, axis=2, dtype=np.float32)
