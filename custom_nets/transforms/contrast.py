"""Contrast normalisation at network resolution. Each transform reads `image` and `fov_mask`, and replaces `image`."""

import cv2
import numpy as np
import torch
from monai.transforms import Transform

from custom_nets.transforms.item import Item

MIN_DIVISOR = 1e-4  # for a blank image
MIN_COARSE_SIGMA = 4  # pixels; a wider blur is computed on a downsampled image
DEVIATIONS_PER_UNIT = 2  # mean absolute deviations that are scaled to 1
MAX_NORMALIZED_VALUE = 8
CLAHE_CLIP_LIMIT = 2
CLAHE_GRID_SIZE = (8, 8)
# PG-Mamba's published signal mask.
SIGNAL_BLUR_SIZE = (25, 25)
MIN_SIGNAL = 0.05
SIGNAL_CLOSING_SIZE = 31


def _make_disc_kernel(diameter: int) -> np.ndarray:
    return cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (diameter, diameter))


def _apply_clahe(image: torch.Tensor) -> torch.Tensor:
    levels = (image[0] * 255).round().byte().numpy()
    return torch.from_numpy(cv2.createCLAHE(CLAHE_CLIP_LIMIT, CLAHE_GRID_SIZE).apply(levels))[None] / 255


class SubtractBackgroundd(Transform):
    """Subtract a Gaussian blur of the field of view, and normalise by the mean absolute deviation of the residual.

    The result is invariant to exposure.

    Args:
        sigma: the standard deviation of the blur, in pixels at network resolution.
        rim: the width of the field's border that is set to zero, in pixels at network resolution. It fades into the
            surround.
    """

    def __init__(self, sigma: float, rim: int = 3) -> None:
        self.sigma = sigma
        self.rim = rim

    def _blur_plane(self, plane: np.ndarray) -> np.ndarray:
        factor = max(1, int(self.sigma / MIN_COARSE_SIGMA))
        size = plane.shape[::-1]
        coarse = cv2.resize(plane, [max(1, length // factor) for length in size], interpolation=cv2.INTER_AREA)
        blurred = cv2.GaussianBlur(coarse, (0, 0), self.sigma / factor, borderType=cv2.BORDER_CONSTANT)
        return cv2.resize(blurred, size)

    def __call__(self, data: Item) -> Item:
        fov_mask = data["fov_mask"][0].byte().numpy()
        weight = cv2.erode(fov_mask, _make_disc_kernel(2 * self.rim + 1), borderValue=(0,)).astype(np.float32)
        blurred_weight = self._blur_plane(weight) + 1e-6
        residual = np.stack(
            [(plane - self._blur_plane(plane * weight) / blurred_weight) * weight for plane in data["image"].numpy()]
        )
        # Green has the highest vessel contrast. Red is often saturated, and blue is mostly noise.
        green_residual = residual[len(residual) // 2]
        deviation = abs(green_residual).sum() / max(weight.sum(), 1)
        image = torch.from_numpy(residual / max(deviation, MIN_DIVISOR) / DEVIATIONS_PER_UNIT)
        return {**data, "image": image.clamp_(-MAX_NORMALIZED_VALUE, MAX_NORMALIZED_VALUE)}


class ScaleToPercentiled(Transform):
    """Divide by a `percentile` of the field of view and clip to 1. The result is invariant to bit depth and gain."""

    def __init__(self, percentile: float = 99.5) -> None:
        self.percentile = percentile

    def __call__(self, data: Item) -> Item:
        image, fov_mask = data["image"], data["fov_mask"]
        white_level = float(np.percentile(image.numpy()[:, fov_mask[0].numpy()], self.percentile))
        return {**data, "image": (image / max(white_level, MIN_DIVISOR)).clamp_(max=1) * fov_mask}


class EnhanceAngiogramd(Transform):
    """PG-Mamba's published preprocessing: mask the areas without signal, apply CLAHE, and raise to `power`.

    The signal mask replaces `fov_mask`, so it also clears a training label. It may exclude a dark fovea, so it does
    not replace `field_of_view`, in which vessels are measured.
    """

    def __init__(self, power: float = 1.5) -> None:
        self.power = power

    def __call__(self, data: Item) -> Item:
        has_signal = cv2.GaussianBlur(data["image"][0].numpy(), SIGNAL_BLUR_SIZE, 0) > MIN_SIGNAL
        closed = cv2.morphologyEx(has_signal.astype(np.uint8), cv2.MORPH_CLOSE, _make_disc_kernel(SIGNAL_CLOSING_SIZE))
        signal_mask = torch.from_numpy(closed > 0)[None]
        image = _apply_clahe(data["image"] * signal_mask) ** self.power * signal_mask
        return {**data, "image": image, "fov_mask": signal_mask}


class AddClahed(Transform):
    """Append the CLAHE of a one-channel image as a second channel, which `RandomChannel` selects in training."""

    def __call__(self, data: Item) -> Item:
        return {**data, "image": torch.cat([data["image"], _apply_clahe(data["image"])])}
