"""The transforms that read files."""

import torch
from monai.transforms import Transform
from torch.nn import functional as F

from custom_nets.io.labels import Classes, read_classes, read_label
from custom_nets.io.readers import read_image
from custom_nets.transforms.item import Item
from custom_nets.types import RetinalImage


class ReadImaged(Transform):
    """Replace the path at `image` with a `RetinalImage`. One that is already read passes through."""

    def __call__(self, data: Item) -> Item:
        return data if isinstance(data["image"], RetinalImage) else {**data, "image": read_image(data["image"])}


def _reduce_label(label: torch.Tensor, height: int, width: int) -> torch.Tensor:
    factor = label.shape[1] // height
    if factor < 2 or label.shape[1:] != (factor * height, factor * width):
        return label
    return (F.avg_pool2d(label.float(), factor) >= 0.5).to(label.dtype)


class ReadLabeld(Transform):
    """Replace the path at `label` with a (classes, height, width) tensor: bool, or from 0 to 1 if `soft`.

    A label whose size is a multiple of the `RetinalImage`'s at `image` is reduced by majority, with ties to vessel.
    """

    def __init__(self, soft: bool = False, classes: Classes | None = None) -> None:
        self.soft = soft
        self.classes = classes

    def __call__(self, data: Item) -> Item:
        path = data["label"]
        planes = read_classes(path, self.classes) if self.classes else read_label(path, self.soft)[None]
        label = torch.from_numpy(planes)
        if isinstance(image := data.get("image"), RetinalImage):
            label = _reduce_label(label, *image.pixels.shape[:2])
        return {**data, "label": label}
