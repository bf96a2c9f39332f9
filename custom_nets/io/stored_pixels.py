"""The output of every decoder, and the limits on its size."""

from typing import NamedTuple

import numpy as np

from custom_nets.enums import Laterality
from custom_nets.errors import InputError
from custom_nets.types import PixelSpacing

MAX_PIXELS = 200_000_000


class StoredPixels(NamedTuple):
    values: np.ndarray
    spacing: PixelSpacing | None = None
    laterality: Laterality | None = None


def check_extent(height: int, width: int, frame_count: int) -> None:
    if frame_count > 1:
        raise InputError(f"it is a 3-D volume or a series of {frame_count} frames; export one 2-D image")
    if height * width > MAX_PIXELS:
        raise InputError(f"{width}×{height} pixels is over the limit of {MAX_PIXELS // 10**6} megapixels")


def normalize_shape(values: np.ndarray) -> np.ndarray:
    """(height, width) or (height, width, 1 to 4) as (height, width, 1 or 3), without alpha."""
    if values.ndim not in (2, 3) or np.atleast_3d(values).shape[2] > 4 or not values.size:
        raise InputError(f"the shape {values.shape} is not (height, width) or (height, width, channels)")
    check_extent(values.shape[0], values.shape[1], 1)
    values = np.atleast_3d(values)
    return values[..., : 3 if values.shape[2] >= 3 else 1]
