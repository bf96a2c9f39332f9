"""VM-UNet: PG-Mamba's U-Net with the four cross-scan routes, and without its direction bias and gate."""

from custom_nets.networks.baselines.any_size import CHANNEL_REFERENCES
from custom_nets.ops.routes import CROSS_ROUTES

NETWORK_DEF = {
    "_target_": "custom_nets.networks.PGMamba",
    **CHANNEL_REFERENCES,
    "routes": list(CROSS_ROUTES),
    "direction_bias": False,
    "gate": False,
    "detail": 0,
}
