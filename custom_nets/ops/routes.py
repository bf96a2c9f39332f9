"""The orders in which a scan visits the pixels of a feature map."""

import math
from functools import cache

import torch
from torch import Tensor

POLAR_ROUTES = ("rows", "columns", "diagonals", "antidiagonals", "radial_out", "radial_in")
CROSS_ROUTES = ("rows", "columns", "rows_reversed", "columns_reversed")


def _compute_zigzag_key(diagonal: Tensor, row: Tensor, height: int) -> Tensor:
    return diagonal * 2 * height + torch.where(diagonal % 2 == 0, row, -row)


def compute_routes(height: int, width: int, names: list[str]) -> Tensor:
    """Return (routes, height * width) int32: the row-major pixel indices in the order of each named route."""
    pixel = torch.arange(height * width, dtype=torch.float64)
    row, column = pixel // width, pixel % width
    row_offset, column_offset = row - height // 2, column - width // 2
    radius = (row_offset**2 + column_offset**2).sqrt() * (height * width + 1)
    angle = 10 * (torch.atan2(row_offset, column_offset) + math.pi)
    sort_keys = {
        "rows": pixel,
        "columns": column * height + row,
        "rows_reversed": -pixel,
        "columns_reversed": -(column * height + row),
        "diagonals": _compute_zigzag_key(row + column, row, height),
        "antidiagonals": _compute_zigzag_key(row + width - 1 - column, row, height),
        "radial_out": angle + radius,
        "radial_in": angle - radius,
    }
    return torch.stack([sort_keys[name].argsort(stable=True) for name in names]).int()


# Never evicted: a captured CUDA graph keeps reading these tensors.
@cache
def get_cached_routes(height: int, width: int, names: tuple[str, ...], device: torch.device | str = "cpu") -> Tensor:
    """Return the result of `compute_routes` on `device`, cached."""
    with torch.inference_mode(False):  # a later training pass must be able to save the cached tensor
        return compute_routes(height, width, list(names)).to(device)
