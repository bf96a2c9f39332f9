"""A convolution, an addition and a ReLU in one cuDNN kernel, validated against the separate operations."""

import warnings

import torch
from torch import Tensor, nn

from custom_nets.errors import FallbackWarning
from custom_nets.ops.precision import is_close

MAX_RELATIVE_ERROR = 0.05

_validated_configurations: set[tuple] = set()
_faulty_devices: set[torch.device] = set()


def _supports_fusion(features: Tensor) -> bool:
    return features.is_cuda and torch.backends.cudnn.enabled and torch.version.cuda is not None


def _run_fused(conv: nn.Conv2d, features: Tensor, addend: Tensor | None) -> Tensor:
    geometry: tuple = (conv.stride, conv.padding, conv.dilation, conv.groups)
    if addend is None:
        return torch.cudnn_convolution_relu(features, conv.weight, conv.bias, *geometry)
    return torch.cudnn_convolution_add_relu(features, conv.weight, addend, 1, conv.bias, *geometry)


def _run_separately(conv: nn.Conv2d, features: Tensor, addend: Tensor | None) -> Tensor:
    output = conv(features)
    return (output if addend is None else output.add_(addend)).relu_()


def apply_conv_add_relu(conv: nn.Conv2d, features: Tensor, addend: Tensor | None = None) -> Tensor:
    """Compute `relu(conv(features) + addend)`, without gradients on a GPU."""
    if not _supports_fusion(features) or features.device in _faulty_devices:
        return _run_separately(conv, features, addend)
    try:
        output = _run_fused(conv, features, addend)
    except RuntimeError:  # cuDNN has no fused kernel for some shapes and GPUs
        return _run_separately(conv, features, addend)
    configuration = (features.device, features.dtype, conv.weight.shape, conv.dilation, addend is None)
    if configuration not in _validated_configurations:
        expected = _run_separately(conv, features, addend)
        if not is_close(output, expected, MAX_RELATIVE_ERROR):
            _faulty_devices.add(features.device)
            warnings.warn(
                f"cuDNN's fused convolution is wrong on {features.device}, so it is not used",
                FallbackWarning,
                stacklevel=2,
            )
            return expected
        _validated_configurations.add(configuration)
    return output
