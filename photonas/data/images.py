"""Image files and arrays, brought to one size."""

import os
import warnings
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from photonas.data.tables import as_array
from photonas.errors import InputError

SUFFIXES = {".png", ".jpg", ".jpeg", ".jfif", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".avif"} | {
    ".pbm", ".pgm", ".ppm", ".pnm"
}  # fmt: skip
SMALLEST, LARGEST = 4, 32
"""The sides that files are resized to by default. Arrays keep their size."""
CHANNELS = 64
SIZED_FILES = 1000


@dataclass(frozen=True, eq=False)
class Decoded:
    """Pixels from files, from 0 to 255. It passes for their array."""

    values: NDArray
    ndim = 4

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: Any) -> Decoded:
        return Decoded(self.values[rows])

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray:
        return np.array(self.values, dtype, copy=copy)


def are_files(X: Any) -> bool:
    """Whether `X` is a list of paths."""
    first = X[0] if isinstance(X, list | tuple) and X else None
    return isinstance(first, os.PathLike) or (isinstance(first, str) and is_image(first))


def is_image(path: str | os.PathLike) -> bool:
    return Path(path).suffix.lower() in SUFFIXES


def channels_last(X: NDArray) -> NDArray:
    """(N, H, W, C) from (N, C, H, W), where the shape leaves no doubt that it is one."""
    if X.ndim != 4:
        return X
    first, height, width = X.shape[1:]
    too_thin = first < SMALLEST <= min(height, width)
    square = first < height == width
    too_deep = first <= CHANNELS < width
    return np.ascontiguousarray(X.transpose(0, 2, 3, 1)) if too_thin or square or too_deep else X


def check(X: NDArray, source: str) -> NDArray:
    if X.ndim > 4 or min(X.shape[1:3]) < SMALLEST or not 0 < (*X.shape, 1)[3] <= CHANNELS:
        raise InputError(
            f"{source} has shape {X.shape}. Images are (N, H, W) or (N, H, W, C), with "
            f"sides of {SMALLEST} or more and at most {CHANNELS} channels."
        )
    if X.dtype.kind not in "biuf":
        raise InputError(f"{source} holds images of {X.dtype}, not of numbers.")
    if X.dtype.kind == "f" and len(X):
        pixels = tuple(range(1, X.ndim))
        finite = np.isfinite(X.min(pixels)) & np.isfinite(X.max(pixels))
        if not finite.all():
            raise InputError(f"{source}, image {finite.argmin() + 1}: a pixel is NaN or infinite.")
    return X


def median_size(paths: Sequence[Any]) -> NDArray:
    """The files' (height, width), once they are upright."""
    sizes = []
    for path in paths[:: len(paths) // SIZED_FILES + 1]:
        with _opened(path) as image:
            turned = image.getexif().get(0x0112, 1) > 4  # the orientation tag
            sizes.append(image.size if turned else image.size[::-1])
    return np.median(sizes, axis=0)


def fitted_size(size: NDArray, side: int | None = None) -> tuple[int, int]:
    """In proportion, with `side` as the longer side. By default it is only shrunk, to `LARGEST`."""
    factor = side / size.max() if side else min(LARGEST / size.max(), 1)
    height, width = np.maximum(np.rint(size * factor), SMALLEST)
    return int(height), int(width)


def decode_training(paths: Sequence[Any], size: tuple[int, int]) -> Decoded:
    """In grey, unless one has colour."""
    pixels = decode(paths, (*size, 3))
    return Decoded(pixels[..., :1].copy() if (pixels[..., 1:] == pixels[..., :1]).all() else pixels)


def decode(paths: Sequence[Any], sample: tuple[int, ...]) -> NDArray:
    from PIL import Image, ImageOps

    def read(path: Any) -> NDArray:
        with _opened(path) as image:
            image.draft(None, (4 * max(sample),) * 2)  # a large JPEG decodes far faster
            upright = ImageOps.exif_transpose(image)
            if upright.mode.startswith(("I", "F")):
                levels = 65535 if upright.mode.startswith("I") else 255
                return resize(np.asarray(upright) * (255 / levels), sample)
            if upright.has_transparency_data:
                paper = Image.new("RGBA", upright.size, "white")
                upright = Image.alpha_composite(paper, upright.convert("RGBA"))
            converted = upright.convert("RGB" if sample[2] == 3 else "L")
            small = converted.resize((sample[1], sample[0]), Image.Resampling.BILINEAR)
            return np.asarray(small).reshape(sample)

    def read_some(start: int) -> list[NDArray]:
        return [read(path) for path in paths[start : start + 64]]

    with warnings.catch_warnings(), ThreadPoolExecutor(os.cpu_count()) as pool:
        warnings.simplefilter("ignore", Image.DecompressionBombWarning)
        images = [image for some in pool.map(read_some, range(0, len(paths), 64)) for image in some]
    return np.stack(images) if images else np.empty((0, *sample), np.uint8)


def resize(pixels: NDArray, sample: tuple[int, ...]) -> NDArray[np.float32]:
    """An array as `decode` would give it, had it been a file."""
    from PIL import Image

    planes = np.atleast_3d(pixels).astype(np.float32)
    if planes.shape[2] == 3 and sample[2] == 1:
        planes = planes @ np.array([[0.299], [0.587], [0.114]], np.float32)  # as Pillow's "L"
    small = [
        Image.fromarray(plane).resize((sample[1], sample[0]), Image.Resampling.BILINEAR)
        for plane in planes.transpose(2, 0, 1)
    ]
    return np.broadcast_to(np.dstack([np.asarray(plane) for plane in small]), sample)


def conform(X: Any, sample: tuple[int, ...], resizes: bool, source: str) -> NDArray:
    """Arrays as (N, *sample). A model that was trained on files `resizes` those of other sizes."""
    if isinstance(X, list | tuple) and resizes and len({np.shape(image) for image in X}) > 1:
        return np.concatenate([conform([image], sample, True, source) for image in X])
    X = as_array(X, source)
    if X.shape[1:] != sample:
        turned = X.shape[1:] == (sample[2], *sample[:2])
        X = X.transpose(0, 2, 3, 1) if turned else channels_last(X) if resizes else X
    size = X.shape[1:]
    if size in (sample, (np.prod(sample),)) or (*size, 1) == sample or X.shape == (0,):
        return check(X.reshape(len(X), *sample), source)
    if resizes and len(X) and X.ndim in (3, 4) and size[2:] in ((), (1,), (3,)):
        return np.stack([resize(image, sample) for image in check(X, source)])
    wanted = sample[:2] if sample[2] == 1 else sample
    raise InputError(
        f"{source} has shape {X.shape}, and the model takes images of shape "
        f"(N, {', '.join(map(str, wanted))})."
    )


@contextmanager
def _opened(path: Any) -> Iterator[Any]:
    from PIL import Image

    try:
        formats = ("PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP", "AVIF", "PPM")
        Image.init()
        with Image.open(path, formats=[name for name in formats if name in Image.OPEN]) as image:
            yield image
    except (OSError, ValueError, SyntaxError, EOFError, Image.DecompressionBombError) as error:
        raise InputError(
            f"{path} cannot be read as an image ({error}). Mend it or remove it."
        ) from error
