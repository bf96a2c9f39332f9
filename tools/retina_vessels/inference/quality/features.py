"""The features from which a photograph is graded. None of them was fitted to grades."""

from functools import cache

import cv2
import numpy as np

from retina_vessels.inference.quality.thumbnail import DARK_OFFSET, Thumbnail

RING_LIMITS = (0.4, 0.75)  # of the field's radius
BAND_COUNT = 4
PERCENTILES = (10, 50, 90, 99)
RIM_KERNEL = np.ones((5, 5), np.uint8)
SAMPLE_SIZE = 64


@cache
def _get_ring_masks(size: int) -> np.ndarray:
    """Return (ring_count, size, size) masks, from the centre outwards."""
    radii = np.hypot(*(np.indices((size, size)) + 0.5) * 2 / size - 1)
    return np.digitize(radii, RING_LIMITS) == np.arange(len(RING_LIMITS) + 1)[:, None, None]


def pool_feature_map(feature_map: np.ndarray) -> np.ndarray:
    """Return the mean of each channel of a (channels, size, size) map in each ring."""
    rings = _get_ring_masks(feature_map.shape[-1]).astype(np.float32)
    return (np.einsum("cyx,ryx->rc", feature_map, rings) / rings.sum((1, 2))[:, None]).ravel()


def compute_detail_features(thumbnail: Thumbnail) -> np.ndarray:
    """Return percentiles of the green plane's contrast in each octave and ring, which show the finest vessels."""
    size = (SAMPLE_SIZE, SAMPLE_SIZE)
    interior = cv2.erode(cv2.resize(thumbnail.fov_mask.view(np.uint8), size), RIM_KERNEL, borderValue=(0,)) > 0
    regions = [ring & interior if (ring & interior).any() else ring for ring in _get_ring_masks(SAMPLE_SIZE)]
    plane = np.log(thumbnail.pixels[..., 1] * np.float32(1 / 255) + DARK_OFFSET)
    features = []
    for _ in range(BAND_COUNT):
        band = plane - cv2.GaussianBlur(plane, (5, 5), 0)
        energy = np.log(cv2.resize(band * band, size, interpolation=cv2.INTER_AREA) + 1e-7)
        features += [np.percentile(energy[region], PERCENTILES) for region in regions]
        plane = cv2.resize(plane, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return np.concatenate(features)
