"""Converting masks to the class numbers that MONAI Label's clients take."""

from collections.abc import Collection

import numpy as np
from monai.transforms import Transform

from custom_nets.io.discovery import VOLUME_SUFFIXES
from custom_nets.transforms.item import Item


def encode_class_numbers(masks: Collection[np.ndarray]) -> np.ndarray:
    """(height, width) uint8: the number, from 1, of the first mask that contains each pixel, or else 0."""
    return np.select(list(masks), list(np.arange(1, len(masks) + 1, dtype=np.uint8)), np.uint8(0))


class AsLabelMapd(Transform):
    """Convert `pred` for the writer of MONAI Label's stock app: columns first, and a PNG by default."""

    def __call__(self, data: Item) -> Item:
        extension = data.get("result_extension") or ".png"
        numbers = encode_class_numbers(data["classes"].values() or [data["pred"][0].numpy()]).T
        is_volume = extension.endswith(VOLUME_SUFFIXES)
        return {**data, "pred": numbers[..., None] if is_volume else numbers, "result_extension": extension}
