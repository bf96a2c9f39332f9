"""The prediction stage, which MONAI's evaluator and `retina_vessels` both call."""

from collections.abc import Sequence

import torch
from monai.inferers import Inferer
from torch import Tensor, nn

from custom_nets.errors import InputError


@torch.no_grad()
def predict_batch(inferer: Inferer, network: nn.Module, images: Sequence[Tensor], device: torch.device) -> Tensor:
    """The (batch, classes, height, width) logits of preprocessed images of one size."""
    batch = images[0][None] if len(images) == 1 else torch.stack(list(images))
    logits = inferer(batch.to(device), network)
    if not logits.isfinite().all():
        raise InputError(
            f"the output of {type(network).__name__} is not finite: its weights are damaged, "
            "or training diverged and needs a lower --learning_rate"
        )
    return logits
