"""Mixed precision."""

import torch

MIN_BFLOAT16_CAPABILITY = (8, 0)


def get_autocast_dtype(device: torch.device) -> torch.dtype | None:
    """Return bfloat16 on a GPU that supports it, float16 on an older GPU, and None on any other device."""
    if device.type != "cuda":
        return None
    return torch.bfloat16 if torch.cuda.get_device_capability(device) >= MIN_BFLOAT16_CAPABILITY else torch.float16


def autocast(device: torch.device, dtype: torch.dtype | None) -> torch.autocast:
    """Return a context that autocasts to `dtype`, or that disables autocast if `dtype` is None."""
    return torch.autocast(device.type, dtype, enabled=dtype is not None)


def get_compute_dtype(device: torch.device) -> torch.dtype:
    """Return the dtype of the active autocast context on `device`, or float32 if there is none."""
    if torch.amp.is_autocast_available(device.type) and torch.is_autocast_enabled(device.type):
        return torch.get_autocast_dtype(device.type)
    return torch.float32


def is_close(actual: torch.Tensor, expected: torch.Tensor, max_relative_error: float) -> bool:
    """Compare the norm of the difference with the norm of `expected`. NaN is never close."""
    difference = actual.detach().float() - expected.detach().float()
    return bool(difference.norm() <= max_relative_error * expected.detach().float().norm())
