"""Resizing planes and images."""

import cv2
import numpy as np

from custom_nets.utils.kernels import compile_kernel

THUMBNAIL_SIZE = 512


def resize_plane(plane: np.ndarray, height: int, width: int) -> np.ndarray:
    """Resize by area averaging when shrinking, and bicubically when enlarging."""
    is_shrinking = height * width < plane.shape[0] * plane.shape[1]
    return cv2.resize(plane, (width, height), interpolation=cv2.INTER_AREA if is_shrinking else cv2.INTER_CUBIC)


@compile_kernel
def _average_rows(rows: np.ndarray, height: int) -> np.ndarray:
    """Shrink the first axis by area averaging, into float32."""
    step = len(rows) / height
    result = np.zeros((height, rows.shape[1]), np.float32)
    for index in range(height):
        top, bottom = index * step, (index + 1) * step
        for source_index in range(int(top), min(int(bottom) + 1, len(rows))):
            weight = np.float32((min(bottom, source_index + 1) - max(top, source_index)) / step)
            source, target = np.ascontiguousarray(rows[source_index]), result[index]  # so that the loop vectorises
            for column in range(len(target)):
                target[column] += weight * source[column]
    return result


def resize_pixels(pixels: np.ndarray, height: int, width: int) -> np.ndarray:
    """A `RetinalImage`'s pixels at another size, as float32 from 0 to 1."""
    full_scale = 255 if pixels.dtype == np.uint8 else 1
    if height < pixels.shape[0] and width <= pixels.shape[1]:
        # OpenCV rounds 8-bit results, and a float32 copy of the whole image costs more than the resizing.
        pixels = _average_rows(pixels.reshape(len(pixels), -1), height).reshape(height, *pixels.shape[1:])
    planes = [resize_plane(pixels[..., index].astype(np.float32), height, width) for index in range(pixels.shape[2])]
    return np.stack(planes, -1) / np.float32(full_scale)


def create_thumbnail(pixels: np.ndarray, max_side: int = THUMBNAIL_SIZE) -> np.ndarray:
    """A `RetinalImage`'s pixels with no side over `max_side`, as float32 from 0 to 1."""
    factor = min(1, max_side / max(pixels.shape[:2]))
    height, width = (max(1, round(side * factor)) for side in pixels.shape[:2])
    step = max(1, int(0.5 / factor))  # four samples per thumbnail pixel are enough
    if min(pixels.shape[:2]) > step:
        pixels = pixels[step // 2 :: step, step // 2 :: step]
    return resize_pixels(pixels, height, width)


def get_green_channel(pixels: np.ndarray) -> np.ndarray:
    """The contiguous green plane of colour pixels, or the only plane of grey ones."""
    return np.ascontiguousarray(pixels[..., pixels.shape[2] // 2])
