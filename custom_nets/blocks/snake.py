"""Sampling along the curved kernels of dynamic snake convolution (Qi et al., arXiv 2307.08388)."""

import torch
from torch import Tensor
from torch.nn import functional as F


def compute_snake_grid(steps: Tensor, height: int) -> Tensor:
    """Return the sampling grid of horizontal kernels on a feature map that has `height` rows.

    Args:
        steps: (batch, points, rows, width), with an odd number of points: each point's vertical offset, in pixels,
            from its neighbour nearer to the kernel's centre. The centre's value is ignored.

    Returns:
        (batch, rows * points, width, 2), for `sample_grid`. The points of one kernel are in consecutive rows.
    """
    _, point_count, row_count, width = steps.shape
    radius = point_count // 2
    # Half precision cannot represent a fraction of a pixel on a large feature map.
    steps = steps.to(torch.promote_types(steps.dtype, torch.float32))
    left, centre, right = steps.split([radius, 1, radius], 1)
    offsets = torch.cat([left.flip(1).cumsum(1).flip(1), torch.zeros_like(centre), right.cumsum(1)], 1)
    y = torch.arange(row_count, device=steps.device)[:, None] + offsets
    columns = torch.arange(width, dtype=steps.dtype, device=steps.device)
    x = columns + torch.arange(-radius, radius + 1, device=steps.device)[:, None, None]
    grid = torch.stack([x.expand_as(y) / max(width - 1, 1), y / max(height - 1, 1)], -1)
    return 2 * grid.transpose(1, 2).flatten(1, 2) - 1


def sample_grid(features: Tensor, grid: Tensor) -> Tensor:
    """Sample (batch, channels, height, width) bilinearly. Coordinates outside the map are clamped to its border."""
    return F.grid_sample(features, grid, padding_mode="border", align_corners=True)
