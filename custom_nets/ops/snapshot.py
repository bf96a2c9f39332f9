"""Saving and restoring state, so that a stateful computation can run twice from the same start."""

from collections.abc import Iterable

import torch
from torch import Tensor


class Snapshot:
    """The current values of `tensors`, and the state of the random number generator of `device`."""

    def __init__(self, tensors: Iterable[Tensor], device: torch.device) -> None:
        self.tensors = list(tensors)
        self.values = [tensor.detach().clone() for tensor in self.tensors]
        self.device = device
        self.rng_state = torch.cuda.get_rng_state(device) if device.type == "cuda" else torch.get_rng_state()

    @torch.no_grad()
    def restore(self) -> None:
        """Write the saved values back, in place."""
        for tensor, value in zip(self.tensors, self.values, strict=True):
            tensor.copy_(value)
        if self.device.type == "cuda":
            torch.cuda.set_rng_state(self.rng_state, self.device)
        else:
            torch.set_rng_state(self.rng_state)
