"""Deciding whether an angiogram's resolution can show capillaries, which are about 10 µm wide."""

import math

import cv2
import numpy as np

from custom_nets.types import PixelSpacing

MAX_PIXEL_SIZE_UM = 15.0
# A healthy FAZ is about 570 ± 120 µm across (from Linderman et al. 2017): 58 ± 12 pixels in a 3 mm scan of 304, and
# 30 ± 6 in a 6 mm scan of 320.
MIN_FAZ_DIAMETER_PX = 45
CONCLUSIVE_FAZ_DIAMETER_PX = 64
PIXEL_NOISE_SIGMA = 0.7
TEXTURE_SIGMA = 3.0
MAX_PIXEL_NOISE_FRACTION = 0.22


def compute_pixel_noise_fraction(plane: np.ndarray, capillary_bed: np.ndarray) -> float:
    """Return the fraction of the texture's variance, within the mask `capillary_bed`, that is at the pixel scale."""
    plane = plane.astype(np.float32)
    pixel_noise, texture = (
        (plane - cv2.GaussianBlur(plane, (0, 0), sigma))[capillary_bed] for sigma in (PIXEL_NOISE_SIGMA, TEXTURE_SIGMA)
    )
    return float(pixel_noise.var() / texture.var()) if texture.any() else math.inf


def check_spacing(spacing: PixelSpacing, enlargement: float) -> str | None:
    """Return why a scan of this `spacing`, exported `enlargement` times its own size, cannot show capillaries."""
    pixel_size_um = max(spacing) * enlargement
    if round(pixel_size_um, 1) < MAX_PIXEL_SIZE_UM:
        return None
    qualifier = " before it was enlarged" if enlargement > 1 else ""
    return f"its capillaries are not measured: {pixel_size_um:.1f} µm a pixel{qualifier} is too coarse to show them"


def check_appearance(
    plane: np.ndarray, capillary_bed: np.ndarray, faz: np.ndarray | None, enlargement: float
) -> str | None:
    """Return why a scan of unknown scale is not taken to show capillaries, or None if it is.

    The FAZ is a rough ruler, so unless it is very large, the texture must agree with it.
    """
    faz_diameter = 0.0 if faz is None else 2 * math.sqrt(np.count_nonzero(faz) / math.pi) / enlargement
    if faz_diameter >= CONCLUSIVE_FAZ_DIAMETER_PX:
        return None
    if faz is None:
        cause = "it has neither a scale nor a FAZ to judge its resolution by"
    elif faz_diameter < MIN_FAZ_DIAMETER_PX:
        cause = "by the size of its FAZ, its pixels are too coarse to show them"
    elif compute_pixel_noise_fraction(plane, capillary_bed) > MAX_PIXEL_NOISE_FRACTION:
        cause = "by its speckle, its pixels are too coarse to show them"
    else:
        return None
    return f"its capillaries are not measured: {cause}; give its scale if it is under {MAX_PIXEL_SIZE_UM:g} µm a pixel"
