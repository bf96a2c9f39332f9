"""Training the quality network on simulated artefacts. It sees neither DeepDRiD's images nor their grades."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d, binary_cross_entropy_with_logits
from tqdm import trange

from custom_nets.engines.muon import Muon
from retina_vessels.bundling.quality_model.examples import Example, create_example
from retina_vessels.bundling.quality_model.sources import SourceImage
from retina_vessels.inference.quality.network import QualityNetwork
from retina_vessels.inference.quality.thumbnail import create_network_input

BATCH_SIZE = 16
LEARNING_RATE = 6e-3
WEIGHT_DECAY = 0.05
SCHEDULE_STEPS = (0, 126, 1280, 1856, 2500)
SCHEDULE_FACTORS = (0, 1, 1, 0.7, 0)  # of `LEARNING_RATE`, and linear in between
MASK_LOSS_WEIGHT = 4
RETINA_LABEL_SMOOTHING = 0.004


def _stack(values: Sequence[np.ndarray | float]) -> Tensor:
    return torch.from_numpy(np.asarray(values, np.float32))


def compute_losses(network: QualityNetwork, examples: Sequence[Example]) -> Tensor:
    """Return the losses of the mask, the retina and the degradation. A non-retinal picture has only the second."""
    inputs = _stack([create_network_input(example.thumbnail) for example in examples])
    logits = network(inputs.contiguous(memory_format=torch.channels_last))
    is_retina = _stack([example.is_retina for example in examples])
    ungradable = avg_pool2d(_stack([example.ungradable for example in examples]), 2)
    pixel_weights = MASK_LOSS_WEIGHT * avg_pool2d(inputs[:, -1], 2) * is_retina[:, None, None]
    degradation = _stack([example.degradation for example in examples])
    retina = is_retina.clamp(RETINA_LABEL_SMOOTHING, 1 - RETINA_LABEL_SMOOTHING)
    losses = [
        binary_cross_entropy_with_logits(logits.ungradable, ungradable, pixel_weights),
        binary_cross_entropy_with_logits(logits.retina, retina),
        binary_cross_entropy_with_logits(logits.degradation, degradation, is_retina),
    ]
    return torch.stack(losses)


def train_network(sources: Mapping[str, Sequence[SourceImage]]) -> QualityNetwork:
    """Return a network that was trained from scratch on `sources`, which are by layout."""
    torch.manual_seed(0)
    random = np.random.default_rng(0)
    network = QualityNetwork().to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimizer = Muon(network.named_parameters(), lr=LEARNING_RATE, weight_decay=WEIGHT_DECAY)
    mean_losses = torch.zeros(3)
    for step in (progress_bar := trange(SCHEDULE_STEPS[-1], mininterval=10)):
        factor = float(np.interp(step + 0.5, SCHEDULE_STEPS, SCHEDULE_FACTORS))
        optimizer.param_groups[0]["lr"] = LEARNING_RATE * factor
        losses = compute_losses(network, [create_example(random, sources) for _ in range(BATCH_SIZE)])
        optimizer.zero_grad()
        losses.sum().backward()
        optimizer.step()
        mean_losses.lerp_(losses.detach(), max(0.01, 1 / (step + 1)))
        progress_bar.set_postfix_str(" ".join(f"{loss:.3f}" for loss in mean_losses), refresh=False)
    return network.eval()
