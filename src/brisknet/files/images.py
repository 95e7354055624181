"""PNG, JPEG and TIFF files as arrays, upright and at their full depth; and label images out."""

import warnings
from itertools import islice
from typing import Any, BinaryIO

import numpy as np

from brisknet.extras import needs_extra
from brisknet.model.atomic import FilePath, replacing

with needs_extra("vision", "PIL", "imagecodecs", "tifffile", user="Reading images"):
    import imagecodecs
    import tifffile
    from PIL import Image

MAX_FILE_PIXELS = 150_000_000
_ORIENTATION = 274  # The tag's number, in EXIF and in TIFF.


def read_image(path: FilePath) -> np.ndarray:
    """(rows, columns), or with channels last: grey or RGB, and alpha if the file has it."""
    return read_indexed(path)[0]


def read_indexed(path: FilePath) -> tuple[np.ndarray, np.ndarray | None]:
    """Also each pixel's place in the palette, if the file has one."""
    with open(path, "rb") as file, warnings.catch_warnings(action="ignore"):
        start = file.read(25)
        file.seek(0)
        try:
            if start[:2] in (b"II", b"MM") and (deep := _deep_tiff(file)) is not None:
                return deep, None
            return _by_pillow(file, start[1:4] == b"PNG" and start[24:] == b"\x10")
        except _Refusal as error:
            raise ValueError(f"{path} {error}") from None
        except Image.DecompressionBombError:
            raise ValueError(f"{path} is past the limit of {MAX_FILE_PIXELS:,} pixels.") from None
        except Image.UnidentifiedImageError:
            raise ValueError(f"{path} is not a PNG, JPEG or TIFF image.") from None
        except MemoryError:
            raise
        except Exception as error:  # Decoders raise all kinds.
            raise ValueError(f"{path} is damaged or cut short: {error}") from None


class _Refusal(Exception):
    pass


def _check(width: int, height: int, n_pages: int) -> None:
    if n_pages > 1:
        raise _Refusal("holds several pages or frames. Save each as a file of its own.")
    if width * height > MAX_FILE_PIXELS:
        raise _Refusal(f"has {width:,} x {height:,} pixels; the limit is {MAX_FILE_PIXELS:,}.")


def _upright(array: np.ndarray, orientation: Any) -> np.ndarray:
    if orientation in (5, 6, 7, 8):
        array = array.swapaxes(0, 1)
    steps = (-1 if orientation in turns else 1 for turns in ((3, 4, 7, 8), (2, 3, 6, 7)))
    return np.ascontiguousarray(array[:: next(steps), :: next(steps)])


def _deep_tiff(file: BinaryIO) -> np.ndarray | None:
    """None if it has up to 8 bits. Pillow knows more kinds of those, but cuts deeper colours."""
    with tifffile.TiffFile(file) as tiff:
        page, *others = islice(tiff.pages, 100)
        n_pages = page.imagedepth + sum(not other.is_reduced for other in others)
        _check(page.imagewidth, page.imagelength, n_pages)
        if page.bitspersample <= 8 and page.dtype.kind != "i":
            return None
        if page.photometric > 2 or page.samplesperpixel > 4:
            raise _Refusal("is neither grey nor RGB. Convert it to one of those.")
        array = page.asarray()
        array = np.moveaxis(array, 0, 2) if page.axes == "SYX" else array
        if page.photometric == 0 and array.dtype.kind == "u":  # White is 0.
            array = 2**page.bitspersample - 1 - array
        return _upright(array, page.tags.valueof(_ORIENTATION))


def _by_pillow(file: BinaryIO, is_deep_png: bool) -> tuple[np.ndarray, np.ndarray | None]:
    with Image.open(file, formats=["PNG", "JPEG", "TIFF"]) as image:
        # A camera's JPEG may have a preview as a second frame.
        _check(*image.size, getattr(image, "n_frames", 1) if image.format == "PNG" else 1)
        image.load()  # It turns a TIFF upright, and removes the tag.
        orientation = image.getexif().get(_ORIENTATION)
        if is_deep_png:
            file.seek(0)
            return _upright(imagecodecs.png_decode(file.read()), orientation), None
        mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
        mode += "A" * image.has_transparency_data
        colours = image if image.mode == mode else image.convert(mode)
        places = _upright(np.asarray(image), orientation) if image.mode == "P" else None
        return _upright(np.asarray(colours), orientation), places


def write_labels(stem: str, labels: np.ndarray) -> str:
    """As PNG, or as TIFF if the values need that. Return the path."""
    fitting = np.result_type(*map(np.min_scalar_type, (int(labels.min()), int(labels.max()))))
    labels = labels.astype(fitting, copy=False)
    path = f"{stem}.png" if fitting in (np.uint8, np.uint16) else f"{stem}.tif"
    with replacing(path) as temporary:
        if path.endswith(".png"):
            Image.fromarray(labels).save(temporary, "PNG", compress_level=3)
        else:
            tifffile.imwrite(temporary, labels, compression="zlib")
    return path


def write_picture(path: FilePath, picture: np.ndarray) -> None:
    with replacing(path) as temporary:
        Image.fromarray(picture).save(temporary, "JPEG", quality=90)
