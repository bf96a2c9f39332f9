"""U-Net, from MONAI."""

from custom_nets.networks.baselines.any_size import define_monai_network

NETWORK_DEF = define_monai_network(
    "BasicUNet", stride=16, features=[16, 32, 64, 128, 256, 16], norm="batch", act="relu"
)
