"""Decoding NIfTI and NRRD files that contain one slice."""

import math
from pathlib import Path

import numpy as np

from custom_nets.errors import InputError
from custom_nets.io.stored_pixels import StoredPixels, check_extent
from custom_nets.types import PixelSpacing

MICROMETRES_PER_UNIT = {"meter": 1e6, "m": 1e6, "cm": 1e4, "mm": 1e3, "micron": 1, "microns": 1, "um": 1}


def _convert_to_um(spacing: float, unit: str) -> float | None:
    """None for an unknown unit, and for exactly 1, which converters write when the spacing is unknown."""
    return spacing * MICROMETRES_PER_UNIT[unit] if unit in MICROMETRES_PER_UNIT and spacing != 1 else None


def _create_spacing(height_um: float | None, width_um: float | None) -> PixelSpacing | None:
    return None if height_um is None or width_um is None else PixelSpacing(height_um, width_um)


def decode_nifti(path: Path) -> StoredPixels:
    import nibabel
    from numpy.lib.recfunctions import structured_to_unstructured

    volume = nibabel.load(path)
    assert isinstance(volume, nibabel.Nifti1Image)
    axes = [axis for axis, size in enumerate(volume.shape) if size > 1]
    if len(axes) < 2:
        raise InputError(f"its shape {volume.shape} is not that of an image")
    # ITK keeps colour on the fifth axis.
    slice_count = math.prod(volume.shape[axis] for axis in axes[2:] if axis != 4)
    check_extent(volume.shape[axes[1]], volume.shape[axes[0]], slice_count)
    pixels = np.asanyarray(volume.dataobj).squeeze().swapaxes(0, 1)  # the first axis runs along a row
    if pixels.dtype.names:
        pixels = structured_to_unstructured(pixels)
    unit = volume.header.get_xyzt_units()[0]
    width_um, height_um = (_convert_to_um(float(volume.header.get_zooms()[axis]), unit) for axis in axes[:2])
    return StoredPixels(pixels, _create_spacing(height_um, width_um))


def _get_nrrd_spacing(header: dict, axis: int) -> float | None:
    if "space directions" in header and "space units" in header:
        return _convert_to_um(float(np.linalg.norm(header["space directions"][axis])), header["space units"][0])
    if "spacings" in header and "units" in header:
        return _convert_to_um(float(header["spacings"][axis]), header["units"][axis])
    return None


def decode_nrrd(path: Path) -> StoredPixels:
    import nrrd

    header = nrrd.read_header(str(path))
    sizes = list(map(int, header.get("sizes", ())))
    kinds = header.get("kinds", ["domain"] * len(sizes))
    plane = [axis for axis, kind in enumerate(kinds) if kind in ("domain", "space")]
    if len(extents := [sizes[axis] for axis in plane if sizes[axis] > 1]) < 2:
        raise InputError(f"its shape {tuple(sizes)} is not that of an image")
    check_extent(extents[1], extents[0], math.prod(extents[2:]))
    pixels = nrrd.read(str(path))[0].transpose(*plane, *(axis for axis in range(len(sizes)) if axis not in plane))
    sizes_um = [_get_nrrd_spacing(header, axis) for axis in plane if sizes[axis] > 1]
    return StoredPixels(pixels.squeeze().swapaxes(0, 1), _create_spacing(sizes_um[1], sizes_um[0]))
