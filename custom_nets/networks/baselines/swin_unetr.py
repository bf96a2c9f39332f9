"""Swin UNETR, from MONAI."""

from custom_nets.networks.baselines.any_size import define_monai_network

NETWORK_DEF = define_monai_network("SwinUNETR", stride=32)
