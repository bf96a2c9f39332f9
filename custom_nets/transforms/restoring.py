"""Mapping logits back to masks at the image's size."""

import math
from collections.abc import Collection
from typing import Literal

import cv2
import numpy as np
import torch
from monai.transforms import Transform
from torch import Tensor

from custom_nets.errors import InputError
from custom_nets.imaging.components import label_runs
from custom_nets.imaging.runs import encode_runs, expand_ranges
from custom_nets.transforms.item import Item
from custom_nets.types import Box
from custom_nets.utils.memory import release_free_memory

REMOVED_PROBABILITY_FRACTION = 0.25  # of the threshold, for removed components
MIN_LARGE_IMAGE_PIXELS = 32_000_000  # above it, the full-size arrays set the peak memory
INTERPOLATIONS = {"bilinear": cv2.INTER_LINEAR, "bicubic": cv2.INTER_CUBIC}


def suppress_rim(logits: Tensor, fov_mask: Tensor, rim: int) -> Tensor:
    """Within `rim` pixels of the field's edge, limit the logits to the maximum of those nearby and further in."""
    kernel = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * rim + 1, 2 * rim + 1))
    interior = cv2.erode(fov_mask[0].byte().numpy(), kernel, borderValue=(0,)) > 0
    planes = logits.numpy()
    limits = [cv2.dilate(np.where(interior, plane, plane.min()), kernel) for plane in planes]
    return torch.from_numpy(np.minimum(planes, limits))


def _find_small_components(mask: Tensor, min_area: float) -> Tensor:
    """The flat indices of the pixels in 8-connected components smaller than `min_area`."""
    runs = encode_runs(mask[0].numpy())
    components = label_runs(runs)
    is_small = np.bincount(components, runs.lengths)[components] < min_area
    first_indices = runs.rows * mask.shape[2] + runs.starts
    return torch.from_numpy(expand_ranges(first_indices[is_small], runs.lengths[is_small]))


class RestoreToInputd(Transform):
    """Map the logits at `pred` back to the image's pixels.

    `probability` is added, and `pred` becomes the mask `probability > threshold`. Both are zero outside
    `image_fov_mask`. Logits are interpolated, since interpolated probabilities lose thin vessels.

    Args:
        least_area: remove 8-connected components smaller than this area, in pixels at the network's resolution.
            0 disables removal.
        rim: the width of the field's edge in which a vessel must continue one from further in, in pixels at the
            network's resolution. A camera's bright fringe looks like a vessel's wall.
        classes: the names of the network's channels. `pred` is then their union, and `classes` has a mask for each.
        upsampling: `bicubic` keeps more of a thin vessel's peak, and takes longer.
    """

    def __init__(
        self,
        threshold: float = 0.5,
        least_area: int = 0,
        rim: int = 0,
        classes: Collection[str] | None = None,
        upsampling: Literal["bilinear", "bicubic"] = "bilinear",
    ) -> None:
        if upsampling not in INTERPOLATIONS:
            raise InputError(f"upsampling must be one of {', '.join(INTERPOLATIONS)}, got {upsampling!r}")
        self.threshold = threshold
        self.least_area = least_area
        self.rim = rim
        self.classes = list(classes or ())
        self.upsampling = upsampling

    def _upsample_probabilities(self, logits: Tensor, output: Tensor) -> Tensor:
        """Write into `output`, which may be a view: a temporary array would be the largest of the whole pipeline."""
        for plane, target in zip(logits.numpy(), output.numpy(), strict=True):
            cv2.resize(plane, target.shape[::-1], target, interpolation=INTERPOLATIONS[self.upsampling])
        return output.sigmoid_()

    def _assign_classes(self, logits: Tensor, mask: Tensor, box: Box) -> dict[str, np.ndarray]:
        """A vessel pixel is in its most probable class, and in any other above the threshold, as at a crossing."""
        if not self.classes:
            return {}
        probabilities = self._upsample_probabilities(logits, torch.empty(len(logits), *mask[0, *box].shape))
        class_masks = mask.repeat(len(self.classes), 1, 1)
        class_masks[:, *box] &= (probabilities == probabilities.amax(0)) | (probabilities > self.threshold)
        return dict(zip(self.classes, class_masks.numpy(), strict=True))

    def _compute_vessel_logits(self, class_logits: Tensor, fov_mask: Tensor) -> Tensor:
        if len(class_logits) != max(1, len(self.classes)):
            raise InputError(f"the network has {len(class_logits)} output channels, but classes is {self.classes}")
        # Summed, because a vessel of uncertain class is still a vessel.
        logits = class_logits.sigmoid().sum(0, keepdim=True).logit(1e-6) if len(class_logits) > 1 else class_logits
        return suppress_rim(logits, fov_mask, self.rim) if self.rim else logits

    def __call__(self, data: Item) -> Item:
        geometry = data["geometry"]
        class_logits = data["pred"].float().cpu()
        logits = self._compute_vessel_logits(class_logits, data["fov_mask"])
        if math.prod(geometry.image_size) > MIN_LARGE_IMAGE_PIXELS:
            release_free_memory()
        probability = logits.new_zeros(1, *geometry.image_size)
        crop = self._upsample_probabilities(logits, probability[:, *geometry.box])
        fov_mask = data["field_of_view"].rasterize(*geometry.image_size)
        crop.masked_fill_(torch.from_numpy(~fov_mask[geometry.box]), 0)
        mask = probability > self.threshold
        if self.least_area:
            # At the image's size, since resampling breaks new fragments off thin vessels.
            removed = _find_small_components(mask, self.least_area * crop.numel() / logits.numel())
            mask.view(-1)[removed] = False
            probability.view(-1)[removed] = self.threshold * REMOVED_PROBABILITY_FRACTION
        classes = self._assign_classes(class_logits, mask, geometry.box)
        return {**data, "probability": probability, "pred": mask, "classes": classes, "image_fov_mask": fov_mask}
