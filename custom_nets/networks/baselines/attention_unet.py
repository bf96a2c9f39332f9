"""Attention U-Net, from MONAI."""

from custom_nets.networks.baselines.any_size import define_monai_network

NETWORK_DEF = define_monai_network("AttentionUnet", stride=16, channels=[16, 32, 64, 128, 256], strides=[2, 2, 2, 2])
