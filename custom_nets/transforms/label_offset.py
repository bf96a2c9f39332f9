"""The sub-pixel offset between a data set's labels and its images."""

from collections.abc import Sequence

import numpy as np
import torch
from monai.transforms import Transform
from scipy import ndimage

from custom_nets.transforms.item import Item

OFFSET_STEPS_PER_PIXEL = 100


def estimate_label_offset(plane: np.ndarray, label: np.ndarray) -> np.ndarray:
    """The (x, y) in pixels by which `label` lies off the bright vessels of `plane`: their cross-correlation's peak."""
    from skimage.registration import phase_cross_correlation  # slow to import, and no bundle needs it

    shift, _, _ = phase_cross_correlation(
        label - label.mean(), plane - plane.mean(), upsample_factor=OFFSET_STEPS_PER_PIXEL, normalization=None
    )
    return shift[::-1]


class CorrectLabelOffsetd(Transform):
    """Move `label` back by its offset, so that a network does not learn which way the images face.

    It precedes `MatchLabeld`, which clips the interpolated values to the range 0 to 1.

    Args:
        offset: the (x, y) by which the labels lie off their vessels, in the image's pixels, or None for none.
    """

    def __init__(self, offset: Sequence[float] | None) -> None:
        self.offset = offset

    def __call__(self, data: Item) -> Item:
        if self.offset is None:
            return data
        x, y = self.offset
        planes = [ndimage.shift(plane, (-y, -x), mode="nearest") for plane in data["label"].float().numpy()]
        return {**data, "label": torch.from_numpy(np.stack(planes))}
