"""Estimating an angiogram's scale from its speckle. Viewers often export a scan enlarged, with no record of it."""

import numpy as np

NATIVE_SPECKLE_SIZE = 0.9  # pixels; ROSSA's training scans have 0.8 to 1.6, with a median of 1
MAX_NATIVE_SPECKLE_SIZE = 1.65
MIN_SIZE_FRACTION = 0.8  # of `scan_size`; a smaller scan is enlarged
SAMPLE_RADIUS = 512
LAGS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32)
PLATEAU_FRACTION = 0.55


def estimate_speckle_size(plane: np.ndarray) -> float:
    """The lag in pixels at which the mean difference between pixels reaches `PLATEAU_FRACTION` of its plateau."""
    box = tuple(slice(max(0, side // 2 - SAMPLE_RADIUS), side // 2 + SAMPLE_RADIUS) for side in plane.shape)
    sample = plane[box].astype(np.float32)
    lags = [lag for lag in LAGS if lag < min(sample.shape)]
    differences = [
        abs(sample[::3, lag:] - sample[::3, :-lag]).mean() + abs(sample[lag:, ::3] - sample[:-lag, ::3]).mean()
        for lag in lags
    ]
    monotonic = np.maximum.accumulate([0, *differences])
    return float(np.interp(PLATEAU_FRACTION * monotonic[-1], monotonic, [0, *lags]))


def estimate_native_scale(plane: np.ndarray, scan_size: int) -> float:
    """The factor that undoes an enlargement, down to `scan_size` pixels across, or enlarges a small scan to it."""
    to_scan_size = scan_size / max(plane.shape)
    if to_scan_size >= 1:
        return to_scan_size if to_scan_size * MIN_SIZE_FRACTION > 1 else 1
    speckle_size = estimate_speckle_size(plane)
    return max(NATIVE_SPECKLE_SIZE / speckle_size, to_scan_size) if speckle_size > MAX_NATIVE_SPECKLE_SIZE else 1
