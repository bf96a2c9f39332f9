"""Random crops of a batch, with rotation, scaling and elastic deformation."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from custom_nets.transforms.sampling import sample_bernoulli, sample_log_uniform, sample_smooth_noise, sample_uniform

DISPLACEMENT_FEATURE_SIZE = 40  # pixels
MAX_DISPLACEMENT_DEVIATIONS = 3
INTERPOLATION_MARGIN = 4  # pixels
FULL_ROTATION_DEGREES = 180


@dataclass
class RandomCrops:
    """Sample randomly flipped square crops from images and their labels.

    Args:
        size: the side length of a crop, in pixels at network resolution.
        degrees: the maximum rotation angle. At 180, crops are also transposed at random.
        zoom: the minimum and maximum magnification.
        warped: the fraction of crops that are rotated, scaled and deformed. The others copy pixels exactly, as
            inference does.
        overhang: how far a crop may extend past the image border, as a fraction of its side length.
        bend: the maximum standard deviation of a smooth elastic displacement, in pixels.
        flip_x: flip horizontally at random. Without it, and with small rotations, a network can learn differences
            between the two sides of a vessel.
        flip_y: flip vertically at random.
    """

    size: int
    degrees: float = 0.0
    zoom: tuple[float, float] = (1.0, 1.0)
    warped: float = 1.0
    overhang: float = 0.0
    bend: float = 0.0
    flip_x: bool = True
    flip_y: bool = True

    def _sample_axes(self, is_warped: Tensor, pixel_step: Tensor) -> Tensor:
        """Sample (crops, 2, 2): the (x, y) offsets in the image of one pixel along the crop's x and y axes."""
        angle = sample_uniform(is_warped, -1, 1)[..., 0] * math.radians(self.degrees) * is_warped
        cos, sin = angle.cos(), angle.sin()
        axes = torch.cat([torch.cat([cos, sin], 2), torch.cat([-sin, cos], 2)], 1) * pixel_step
        is_flipped = sample_uniform(is_warped, 0, 1, 2)[..., 0] >= 0.5
        is_flipped[:, 0] &= self.flip_x
        is_flipped[:, 1] &= self.flip_y
        axes = torch.where(is_flipped, -axes, axes)
        if self.degrees >= FULL_ROTATION_DEGREES:
            axes = torch.where(sample_bernoulli(is_warped, 0.5)[..., 0], axes, axes.flip(1))
        return axes

    def _sample_centres(self, image_sizes: Tensor, pixel_step: Tensor) -> Tensor:
        """Sample (crops, 2) centres (x, y), such that the pixels of an unwarped crop align with the image's."""
        centre_range = image_sizes - self.size * pixel_step[:, 0] * (1 - 2 * self.overhang)
        top_left = (image_sizes - self.size) / 2 + centre_range * (torch.rand_like(image_sizes) - 0.5)
        return top_left.round() + self.size / 2

    def _sample_displacements(self, is_warped: Tensor) -> Tensor:
        """Sample (crops, 2, size, size) elastic displacements, in pixels."""
        crop_shaped = is_warped.expand(-1, self.size, self.size)[:, None]
        noise = sample_smooth_noise(crop_shaped, DISPLACEMENT_FEATURE_SIZE, 2)
        deviation = sample_uniform(is_warped, 0, self.bend) * is_warped[..., None]
        return noise.clamp(-MAX_DISPLACEMENT_DEVIATIONS, MAX_DISPLACEMENT_DEVIATIONS) * deviation

    def __call__(self, images: Tensor, labels: Tensor, image_sizes: Tensor, indices: Tensor) -> tuple[Tensor, Tensor]:
        """Sample one crop from each image in `indices`.

        Args:
            images: (count, channels, height, width), padded at the bottom and right.
            labels: (count, classes, height, width), or an integer multiple of that height and width.
            image_sizes: (count, 2): each image's (width, height) before padding.
            indices: (crops,) indices into `images`.
        """
        is_warped = sample_bernoulli(indices, self.warped)[..., 0]
        pixel_step = 1 / torch.where(is_warped, sample_log_uniform(indices, *self.zoom)[..., 0], 1)
        axes = self._sample_axes(is_warped, pixel_step)
        x_axis, y_axis = axes[:, None, None, 0], axes[:, None, None, 1]
        centres = self._sample_centres(image_sizes[indices], pixel_step)
        displacements = self._sample_displacements(is_warped) if self.bend else None

        # To limit memory traffic, only a window that contains any possible crop is copied from each image.
        half_diagonal = self.size / math.sqrt(2) / min(1, self.zoom[0])
        radius = math.ceil(half_diagonal + MAX_DISPLACEMENT_DEVIATIONS * self.bend) + INTERPOLATION_MARGIN
        height, width = (min(2 * radius, length) for length in images.shape[2:])
        left = (centres[:, 0].long() - radius).clamp(0, images.shape[3] - width)
        top = (centres[:, 1].long() - radius).clamp(0, images.shape[2] - height)
        window_centres = (centres - torch.stack([left, top], 1))[:, None, None]

        def resample_windows(source: Tensor, mode: str) -> Tensor:
            scale = source.shape[-1] // images.shape[-1]
            windows = source.unfold(2, height * scale, scale).unfold(3, width * scale, scale)[indices, :, top, left]
            offsets = (torch.arange(self.size * scale, device=source.device) + 0.5) / scale - self.size / 2
            points = window_centres + offsets[:, None] * x_axis + offsets[:, None, None] * y_axis
            if displacements is not None:
                points += F.interpolate(displacements, scale_factor=scale, mode="bilinear").movedim(1, -1)
            grid = torch.stack([points[..., 0] * (2 / width), points[..., 1] * (2 / height)], -1) - 1
            return F.grid_sample(windows.float(), grid, mode=mode, align_corners=False)

        return resample_windows(images, "bicubic"), resample_windows(labels, "bilinear")
