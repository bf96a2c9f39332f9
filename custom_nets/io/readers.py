"""The image reader that training, inference and evaluation share."""

import math
from pathlib import Path

import numpy as np

from custom_nets.enums import Laterality
from custom_nets.errors import InputError
from custom_nets.io.decoders import decode_file
from custom_nets.io.stored_pixels import normalize_shape
from custom_nets.types import PixelSpacing, RetinalImage

MAX_OVERSHOOT = 4  # the maximum of floats that are nominally from 0 to 1, as after sharpening or resampling


def infer_full_scale(maximum: float) -> float:
    """The value of white: near 1, or else that of the fewest bits (at least 8), since 12-bit data often comes in 16."""
    if maximum <= 1 or (maximum < MAX_OVERSHOOT and maximum % 1):
        return max(maximum, 1)
    return 2 ** max(8, math.ceil(math.log2(maximum + 1))) - 1


def to_nonnegative_floats(values: np.ndarray) -> np.ndarray:
    """A float32 copy in which non-finite values are 0, shifted up by any negative minimum."""
    values = np.nan_to_num(values.astype(np.float32), copy=False, posinf=0, neginf=0)
    values -= min(values.min(), 0)
    return values


def create_image(
    values: np.ndarray, spacing: PixelSpacing | None = None, laterality: Laterality | None = None
) -> RetinalImage:
    """Convert a (height, width) or (height, width, channels) array of any numeric type, without clipping."""
    pixels = normalize_shape(values)
    if pixels.dtype != np.uint8:
        pixels = to_nonnegative_floats(pixels)
        pixels /= infer_full_scale(float(pixels.max()))
    return RetinalImage(np.ascontiguousarray(pixels), spacing, laterality)


def read_image(source: Path | str | np.ndarray) -> RetinalImage:
    """Read a file or convert an array. An `InputError` names the file and the cause."""
    return create_image(source) if isinstance(source, np.ndarray) else create_image(*decode_file(Path(source)))


def check_same_size(name: object, array: np.ndarray, other_name: object, other: np.ndarray) -> None:
    """Raise `InputError` unless both arrays start with the same (height, width)."""
    if array.shape[:2] != other.shape[:2]:
        size, other_size = (f"{shape[1]}×{shape[0]}" for shape in (array.shape, other.shape))
        raise InputError(f"{name} is {size} pixels, but {other_name} is {other_size}")
