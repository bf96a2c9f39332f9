"""Training targets for images that have labels for only some of a network's outputs."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import torch
from monai.transforms import Transform
from torch import Tensor

from custom_nets.data.annotations import Annotations, PointLabel
from custom_nets.errors import InputError
from custom_nets.imaging.resizing import resize_plane
from custom_nets.imaging.surround import fill_convex_hull
from custom_nets.io.labels import read_label
from custom_nets.transforms.files import ReadLabeld
from custom_nets.transforms.item import Item

# Of a point label's own radius. A landmark is not an exact circle, so the ring between the two is unknown.
INNER_RADIUS_FRACTION = 0.85
OUTER_RADIUS_FRACTION = 1.2


class ReadOptionalLabeld(ReadLabeld):
    """`ReadLabeld`, with a blank placeholder for an item that has no `label`. It adds `has_label`."""

    def __call__(self, data: Item) -> Item:
        if "label" in data:
            return {**super().__call__(data), "has_label": True}
        placeholder = torch.zeros(1, *data["image"].pixels.shape[:2], dtype=torch.bool)
        return {**data, "label": placeholder, "has_label": False}


class MergePartialLabelsd(Transform):
    """Give `label` one plane for each output, from the label file and the item's `annotations`.

    It follows `MatchLabeld`. If an output has no label in some part of the image, it adds the mask `unknown`, which the
    losses leave out. If the item has background masks, it adds their union as `background`.

    Args:
        outputs: the names of the network's output channels. The label file contains the first ones.
        landmarks: the outputs that are one convex region, each with two radii as fractions of the field's diameter.
            A point label marks the region within the first radius, and background beyond the second.
    """

    def __init__(self, outputs: Sequence[str], landmarks: Mapping[str, Sequence[float]] | None = None) -> None:
        self.outputs = outputs
        self.landmarks = landmarks or {}

    def _read_mask(self, path: Path, data: Item) -> Tensor:
        crop = read_label(path)[data["geometry"].box].astype(np.float32)
        return torch.from_numpy(resize_plane(crop, *data["label"].shape[1:])).clamp(0, 1)

    def _draw_point(self, name: str, point: PointLabel, data: Item) -> tuple[Tensor, Tensor]:
        """The target plane, and the mask of its unknown ring."""
        if name not in self.landmarks:
            raise InputError(f"{data['name']} has a point label for {name}, but landmarks has no radii for it")
        if point.diameter:
            inner, outer = (point.diameter / 2 * factor for factor in (INNER_RADIUS_FRACTION, OUTER_RADIUS_FRACTION))
        else:
            inner, outer = (data["field_of_view"].diameter * fraction for fraction in self.landmarks[name])
        y, x = (
            side.start + (torch.arange(size) + 0.5) * (side.stop - side.start) / size
            for side, size in zip(data["geometry"].box, data["label"].shape[1:], strict=True)
        )
        distances = torch.hypot(x - point.x, y[:, None] - point.y)
        return (distances < inner).float(), (distances >= inner) & (distances < outer)

    def _build_target(self, index: int, annotations: Annotations, data: Item) -> tuple[Tensor, Tensor]:
        """One output's target plane and unknown mask, from the most exact label that the item has for it."""
        name = self.outputs[index]
        blank = torch.zeros(data["label"].shape[1:], dtype=torch.bool)
        if name in annotations.masks:
            return self._read_mask(annotations.masks[name], data), blank
        if data["has_label"] and index < len(data["label"]):
            plane = data["label"][index]
            if name not in self.landmarks:
                return plane, blank
            # In a label map, vessels cover parts of the disc. A label map without a disc says nothing about it.
            if (region := plane > 0.5).any():
                return torch.from_numpy(fill_convex_hull(region.byte().numpy())).float(), blank
        if name in annotations.points:
            return self._draw_point(name, annotations.points[name], data)
        return blank.float(), ~blank

    def __call__(self, data: Item) -> Item:
        annotations = data.get("annotations", Annotations())
        targets = [self._build_target(index, annotations, data) for index in range(len(self.outputs))]
        label, unknown = (torch.stack(planes) for planes in zip(*targets, strict=True))
        result = {**data, "label": label}
        if unknown.any() and annotations.backgrounds:
            masks = [self._read_mask(path, data) > 0.5 for path in annotations.backgrounds.values()]
            # A lesion can cover a landmark, which is still there.
            is_vessel = torch.tensor([name not in self.landmarks for name in self.outputs])
            result["background"] = unknown & torch.stack(masks).any(0) & is_vessel[:, None, None]
            unknown &= ~result["background"]
        if unknown.any():
            result["unknown"] = unknown
        return result
