"""The networks. Each takes (batch, channels, height, width) of any size and returns logits of that size."""

from custom_nets.networks.pgmamba import PGMamba
from custom_nets.networks.vfgsnet import VFGSNet

__all__ = ["PGMamba", "VFGSNet"]
