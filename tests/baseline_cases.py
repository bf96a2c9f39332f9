"""Deterministic weights and inputs, on which the baselines are compared with their authors' code."""

import zlib

import numpy as np
import torch
from monai.bundle import ConfigParser

from custom_nets.networks.baselines import list_baselines

SAMPLES_PER_AXIS = 4
SNAKE_STEP_GAIN = 0.02  # sampling positions that depend strongly on noise amplify rounding errors at every level


def make_baseline(name, in_channels, out_channels, **options):
    config = {"in_channels": in_channels, "out_channels": out_channels, "network_def": list_baselines()[name] | options}
    return ConfigParser(config).get_parsed_content("network_def")


def make_noise(key, shape):
    """Return values in [-1, 1) that depend only on `key`. NumPy guarantees the stream of `RandomState`."""
    return torch.from_numpy(np.random.RandomState(zlib.crc32(key.encode())).uniform(-1, 1, shape)).float()


def make_deterministic_baseline(name, in_channels, out_channels, **options):
    """Return the network in evaluation mode, with weights at a scale at which every layer affects the output."""
    with torch.device("meta"):  # skips the random initialisation
        network = make_baseline(name, in_channels, out_channels, **options)
    for key, tensor in network.to_empty(device="cpu").state_dict().items():
        noise = make_noise(key, tensor.shape)
        if key.endswith("weight") and tensor.ndim > 1:
            gain = SNAKE_STEP_GAIN if ".steps." in key else 1
            tensor.copy_(gain * noise * (3 / tensor[0].numel()) ** 0.5)
        elif key.endswith(("weight", "running_var")):
            tensor.copy_(1 + noise / 2)
        else:
            tensor.copy_(noise / 2)
    return network.eval()


def sample_logits(logits):
    """Return the last channel's values on a regular grid that includes the corners."""
    rows, columns = (torch.linspace(0, length - 1, SAMPLES_PER_AXIS).long() for length in logits.shape[2:])
    return logits[-1, -1, rows[:, None], columns].flatten()
