"""The square thumbnail of a field of view, and the network's input that is made from it."""

from typing import NamedTuple, Self

import cv2
import numpy as np

from custom_nets.imaging.resizing import THUMBNAIL_SIZE, resize_pixels
from custom_nets.types import FieldOfView

NETWORK_SIZE = 256
INPUT_CHANNEL_COUNT = 5
COLOUR_INPUTS = 3 * np.sqrt(np.linspace(0, 1, 256, dtype=np.float32)) - 1.5  # by grey level
CONTRAST_WINDOW = (9, 9)
DARK_OFFSET = 0.02  # of full scale; keeps the noise of black pixels from passing for contrast
CONTRAST_KNEE = 0.02  # a photograph's vessels have about this contrast, and an angiogram's 50 times as much


class Thumbnail(NamedTuple):
    """The field's bounding box, stretched to a square."""

    pixels: np.ndarray
    """(size, size, 3), uint8."""
    fov_mask: np.ndarray

    def shrink(self) -> Self:
        """Return the thumbnail at `NETWORK_SIZE`."""
        size = (NETWORK_SIZE, NETWORK_SIZE)
        fov_mask = cv2.resize(self.fov_mask.view(np.uint8) * np.uint8(255), size, interpolation=cv2.INTER_AREA)
        return self._replace(
            pixels=cv2.resize(self.pixels, size, interpolation=cv2.INTER_AREA), fov_mask=fov_mask > 200
        )


def create_field_thumbnail(pixels: np.ndarray, field: FieldOfView) -> Thumbnail:
    """Return the thumbnail of a `RetinalImage`'s pixels, with `THUMBNAIL_SIZE` pixels a side."""
    cropped = pixels[field.box]
    step = max(1, min(cropped.shape[:2]) // (2 * THUMBNAIL_SIZE))  # four samples per thumbnail pixel are enough
    resized = resize_pixels(cropped[step // 2 :: step, step // 2 :: step], THUMBNAIL_SIZE, THUMBNAIL_SIZE)
    levels = np.rint(resized.clip(0, 1) * 255).astype(np.uint8)
    rgb = levels if levels.shape[2] == 3 else levels.repeat(3, 2)
    return Thumbnail(rgb, field.rasterize(THUMBNAIL_SIZE, THUMBNAIL_SIZE, field.box))


def compute_local_contrast(plane: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return each pixel's relative difference from its neighbours in the field, compressed by a square root."""
    mean = cv2.blur(plane * weights, CONTRAST_WINDOW) / (cv2.blur(weights, CONTRAST_WINDOW) + 1e-6)
    contrast = (plane - mean) / (CONTRAST_KNEE * (mean + DARK_OFFSET))
    return contrast / np.sqrt(1 + abs(contrast))


def create_network_input(thumbnail: Thumbnail) -> np.ndarray:
    """Return the planes of a shrunk thumbnail: three colours, local contrast and the field. All are 0 outside it."""
    weights = thumbnail.fov_mask.astype(np.float32)
    colours = cv2.split(thumbnail.pixels)
    planes = [cv2.LUT(plane, COLOUR_INPUTS) for plane in colours]
    planes.append(compute_local_contrast(colours[1] * np.float32(1 / 255), weights))
    return np.stack([*(plane * weights for plane in planes), weights])
