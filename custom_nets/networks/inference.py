"""Converting a trained network to its inference form."""

from typing import cast

import torch
from torch import nn

from custom_nets.blocks.dfc import DFC, DoubleConv
from custom_nets.blocks.folded_dfc import FoldedDFC
from custom_nets.blocks.planar import PlanarDFC, PlanarMaxPool, PlanarPointwiseConv
from custom_nets.networks.vfgsnet import VFGSNet


def _convert_to_planar(network: VFGSNet) -> None:
    for blocks in (network.encoder, network.decoder):
        for index, block in enumerate(blocks):
            blocks[index] = PlanarDFC(cast(DFC, block))
    network.set_submodule("pool", PlanarMaxPool())
    network.set_submodule("head", PlanarPointwiseConv(network.head))


def optimize_for_inference(network: nn.Module, device: torch.device) -> nn.Module:
    """Fold the layers and move the network to `device`, in place. It can no longer be trained, saved or moved.

    The weights stay in float32: on a GPU, the inferer's autocast context selects the precision.
    """
    network.eval()
    if device.type == "cpu" and type(network) is VFGSNet and isinstance(network.encoder[0], DFC):
        _convert_to_planar(network.to(device))
    for name, module in list(network.named_modules()):
        if isinstance(module, DFC):
            network.set_submodule(name, FoldedDFC(module))
        elif isinstance(module, DoubleConv):
            for index, layer in enumerate(module.convs):
                if isinstance(layer, nn.Sequential):
                    module.convs[index] = nn.utils.fuse_conv_bn_eval(*layer)
    return network.requires_grad_(False).to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
