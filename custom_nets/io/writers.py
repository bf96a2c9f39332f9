"""Writing masks and probability maps."""

import gzip
from pathlib import Path

import cv2
import numpy as np
from imagecodecs import PNG, png_encode

from custom_nets.types import PixelSpacing
from custom_nets.utils.atomic import write_atomically


def write_pixels_png(path: Path, pixels: np.ndarray) -> None:
    """Save grey or RGB uint8 pixels."""
    # Several times as fast as OpenCV's encoder on a mask. Trying every filter on each row would be slower.
    write_atomically(path, bytes(png_encode(pixels, level=1, strategy=PNG.STRATEGY.RLE, filter=PNG.FILTER.UP)))


def write_png(path: Path, values: np.ndarray) -> None:
    """Save a (height, width) mask or probability map as an 8-bit PNG, with 1 as 255."""
    pixels = values.view(np.uint8) * np.uint8(255) if values.dtype == bool else cv2.convertScaleAbs(values, alpha=255)
    write_pixels_png(path, pixels)


def write_nifti(path: Path, mask: np.ndarray, spacing: PixelSpacing | None, reference: Path | None) -> None:
    """Save a mask as a gzipped NIfTI of 0 and 1: on the grid of the NIfTI `reference`, or else in ITK's convention."""
    import nibabel

    voxels = mask.T[..., None].astype(np.uint8)
    if reference:
        source = nibabel.load(reference)
        assert isinstance(source, nibabel.Nifti1Image)
        volume = nibabel.Nifti1Image(voxels.reshape(source.shape[:3]), source.affine)
        volume.header.set_xyzt_units(source.header.get_xyzt_units()[0])
    else:
        height, width = np.divide(spacing, 1000) if spacing else (1, 1)
        volume = nibabel.Nifti1Image(voxels, np.diag([-width, -height, 1, 1]))
        volume.header.set_xyzt_units("mm" if spacing else None)
    write_atomically(path, gzip.compress(volume.to_bytes(), 1, mtime=0))


def convert_to_uint8(pixels: np.ndarray) -> np.ndarray:
    """A `RetinalImage`'s pixels in 8 bits, for display."""
    return pixels if pixels.dtype == np.uint8 else np.atleast_3d(cv2.convertScaleAbs(pixels, alpha=255))
