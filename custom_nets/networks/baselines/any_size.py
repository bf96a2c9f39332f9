"""The interface of this package's networks, for MONAI's networks and for the baselines that are defined here."""

from torch import Tensor, nn

from custom_nets.networks.padding import pad_to_multiple

CHANNEL_REFERENCES = {"in_channels": "@in_channels", "out_channels": "@out_channels"}


class AnySize(nn.Module):
    """Pad the input to a multiple of the network's total `stride`, and crop the logits to the input's size.

    If the network returns several outputs, as with deep supervision, only the first is used.
    """

    def __init__(self, network: nn.Module, stride: int) -> None:
        super().__init__()
        self.network = network
        self.stride = stride

    def forward(self, image: Tensor) -> Tensor:
        output = self.network(pad_to_multiple(image, self.stride))
        logits = output if isinstance(output, Tensor) else output[0]
        return logits[..., : image.shape[-2], : image.shape[-1]]


class PaddedNetwork(nn.Module):
    """A network for any input size. A subclass sets `stride` and `head`, its output layer, and uses every parameter."""

    head_name = "head"
    uses_all_parameters = True
    stride: int

    def compute_logits(self, image: Tensor) -> Tensor:
        """Return the logits of an image whose height and width are multiples of `stride`."""
        raise NotImplementedError

    def forward(self, image: Tensor) -> Tensor:
        return self.compute_logits(pad_to_multiple(image, self.stride))[..., : image.shape[-2], : image.shape[-1]]


def define_network(network_class: type[nn.Module]) -> dict[str, object]:
    """Return the `network_def` config of a class that takes `in_channels` and `out_channels`."""
    return {"_target_": f"{network_class.__module__}.{network_class.__name__}", **CHANNEL_REFERENCES}


def define_monai_network(class_name: str, stride: int, **arguments: object) -> dict[str, object]:
    """Return the `network_def` config of a 2-D network from `monai.networks.nets`, wrapped in `AnySize`."""
    network = {"_target_": f"monai.networks.nets.{class_name}", "spatial_dims": 2, **CHANNEL_REFERENCES, **arguments}
    return {"_target_": "custom_nets.networks.baselines.AnySize", "network": network, "stride": stride}
