"""Inference whose result does not depend on which way an image faces."""

import torch
from torch import Tensor

from custom_nets.engines.predictor import Network, Predictor


def _find_reversed_axes(image: Tensor) -> list[int]:
    """The spatial axes of a (channels, height, width) image on which its energy has its centroid before the middle."""
    energy = image.float().square().sum(0)
    profiles = {-2: energy.sum(1).double(), -1: energy.sum(0).double()}
    return [
        axis
        for axis, profile in profiles.items()
        if profile @ torch.linspace(-1, 1, len(profile), dtype=profile.dtype, device=profile.device) < 0
    ]


def _flip_each(images: Tensor, axis_lists: list[list[int]]) -> Tensor:
    return torch.stack([image.flip(axes) for image, axes in zip(images, axis_lists, strict=True)])


class CanonicalPredictor(Predictor):
    """`Predictor` on each image flipped to a canonical orientation, with the logits flipped back.

    An image and its mirror image reach the network as the same input, so their logits mirror each other at the cost of
    one pass. It suits a network that was trained with flips along both axes.
    """

    def __call__(self, inputs: Tensor, network: Network, *args: object, **kwargs: object) -> Tensor:
        reversed_axes = [_find_reversed_axes(image) for image in inputs]
        logits = super().__call__(_flip_each(inputs, reversed_axes), network, *args, **kwargs)
        return _flip_each(logits, reversed_axes)
