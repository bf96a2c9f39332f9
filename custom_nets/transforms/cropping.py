"""Mapping an image and its label to the network's resolution."""

from collections.abc import Sequence
from typing import Literal

import cv2
import numpy as np
import torch
from monai.transforms import Transform

from custom_nets.imaging.field_of_view import FieldDetector
from custom_nets.imaging.resizing import resize_pixels, resize_plane
from custom_nets.imaging.speckle_scale import estimate_native_scale
from custom_nets.transforms.item import Item
from custom_nets.types import CropGeometry, FieldOfView


class CropToFieldd(Transform):
    """Crop the `RetinalImage` at `image` to its field of view, and resize it to the network's resolution.

    `image` becomes a (channels, height, width) tensor from 0 to 1. It adds `field_of_view`, `geometry`, `fov_mask`.

    Args:
        channels: `rgb`, or `green` (of a grey image, the grey).
        circular: whether the field is a camera's circle.
        diameter: scale the field to this many pixels across.
        scan_size: instead, bring an enlarged or a small angiogram to the scale of a scan this many pixels across.
        frame_size: instead of cropping, resize the whole frame to this height and width.
    """

    def __init__(
        self,
        channels: Literal["rgb", "green"],
        circular: bool,
        diameter: int | None = None,
        scan_size: int | None = None,
        frame_size: Sequence[int] | None = None,
    ) -> None:
        self.channels = channels
        self.circular = circular
        self.diameter = diameter
        self.scan_size = scan_size
        self.frame_size = frame_size

    def _compute_network_size(self, crop: np.ndarray, field: FieldOfView) -> tuple[int, int]:
        if self.frame_size:
            return self.frame_size[0], self.frame_size[1]
        factor = self.diameter / field.diameter if self.diameter else 1
        if self.scan_size:
            factor = estimate_native_scale(crop[..., 0], self.scan_size)
        return max(1, round(crop.shape[0] * factor)), max(1, round(crop.shape[1] * factor))

    def __call__(self, data: Item) -> Item:
        data = data.copy()
        pixels = data["image"].pixels
        field = (data.pop("field_detector", None) or FieldDetector(pixels)).detect(self.circular)
        box = (FieldOfView.from_frame(*pixels.shape[:2]) if self.frame_size else field).box
        crop = pixels[box] if self.channels == "rgb" or pixels.shape[2] == 1 else pixels[box][..., 1:2]
        size = self._compute_network_size(crop, field)
        image = torch.from_numpy(resize_pixels(crop, *size)).permute(2, 0, 1).clamp(0, 1)
        return data | {
            "image": image.expand(3, -1, -1) if self.channels == "rgb" else image,
            "fov_mask": torch.from_numpy(field.rasterize(*size, box))[None],
            "field_of_view": field,
            "geometry": CropGeometry(box, pixels.shape[:2], size),
        }


class MatchLabeld(Transform):
    """Crop and resize `label` as `CropToFieldd` did the image, and clear it outside the field.

    Args:
        detail: label pixels per network pixel, along one axis. Above 1, the loss uses upsampled logits.
        nearest: sample the nearest pixel instead of averaging, which keeps a binary label binary.
    """

    def __init__(self, detail: int = 1, nearest: bool = False) -> None:
        self.detail = detail
        self.nearest = nearest

    def __call__(self, data: Item) -> Item:
        fov_mask = data["fov_mask"].repeat_interleave(self.detail, 1).repeat_interleave(self.detail, 2)
        _, height, width = fov_mask.shape
        planes = [
            cv2.resize(plane, (width, height), interpolation=cv2.INTER_NEAREST_EXACT)
            if self.nearest
            else resize_plane(plane, height, width)
            for plane in data["label"][:, *data["geometry"].box].float().numpy()
        ]
        return {**data, "label": torch.from_numpy(np.stack(planes)).clamp(0, 1) * fov_mask}
