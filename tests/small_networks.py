"""Small instances of the two networks, and the device that the network tests run on."""

import pytest
import torch

from custom_nets.networks import PGMamba, VFGSNet

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
requires_gpu = pytest.mark.skipif(DEVICE.type != "cuda", reason="requires a CUDA GPU")
for_each_network = pytest.mark.parametrize("network_name", ["vfgsnet", "pgmamba"])


def make_small_network(name, out_channels=1, backend="auto", gate=True):
    if name == "vfgsnet":
        return VFGSNet(out_channels=out_channels, widths=(8, 16, 16))
    return PGMamba(1, out_channels, width=16, depths=(1, 1), detail=8, drop_path=0, backend=backend, gate=gate)
