"""Padding, so that a network accepts any input size."""

from torch import Tensor
from torch.nn import functional as F


def pad_to_multiple(image: Tensor, stride: int) -> Tensor:
    """Zero-pad the bottom and right, so that the height and width are multiples of `stride`."""
    return F.pad(image, (0, -image.shape[-1] % stride, 0, -image.shape[-2] % stride))
