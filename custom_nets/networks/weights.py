"""Loading and saving weights."""

import io
import pickle
from pathlib import Path

import torch
from torch import Tensor, nn

from custom_nets.errors import InputError
from custom_nets.utils.atomic import write_atomically

STATE_DICT_KEYS = ("model_state_dict", "state_dict", "model", "network")  # in the checkpoints of common frameworks
MAX_CAUSE_LENGTH = 300  # characters


def read_state_dict(path: Path | str) -> dict[str, Tensor]:
    """Read a bare state dict, or the state dict in a training checkpoint."""
    content = torch.load(path, map_location="cpu", weights_only=True)
    state_dict = next((content[key] for key in STATE_DICT_KEYS if key in content), content)
    return {key.removeprefix("module."): value for key, value in state_dict.items()}


def _resize_head(state_dict: dict[str, Tensor], network: nn.Module) -> None:
    head_name = getattr(network, "head_name", None)
    if head_name is None:
        return
    for key, parameter in network.get_submodule(head_name).named_parameters(prefix=head_name):
        if key in state_dict and len(state_dict[key]) != len(parameter):
            state_dict[key] = state_dict[key].float().mean(0).expand_as(parameter)


def load_weights(network: nn.Module, path: Path | str, resize_head: bool = False) -> nn.Module:
    """Load all of the network's weights from `path`, or raise `InputError`.

    Args:
        resize_head: if the file has another number of output channels, initialise each channel with their mean.
            The network's `head_name` attribute must name its output layer.
    """
    try:
        state_dict = read_state_dict(path)
        if resize_head:
            _resize_head(state_dict, network)
        network.load_state_dict(state_dict)
    except (OSError, RuntimeError, EOFError, pickle.UnpicklingError) as error:
        cause = " ".join(str(error).split())[:MAX_CAUSE_LENGTH]
        raise InputError(f"{path} does not contain weights for this {type(network).__name__}: {cause}") from error
    return network


def serialize_state(state: object) -> bytes:
    """Return the bytes of `torch.save`. Writing to a file itself, it would report a full disk as a `RuntimeError`."""
    buffer = io.BytesIO()
    torch.save(state, buffer)
    return buffer.getvalue()


def _fits_float16(tensor: Tensor) -> bool:
    return tensor.is_floating_point() and bool(tensor.abs().max() < torch.finfo(torch.float16).max)


def save_weights(network: nn.Module, path: Path, half: bool = False) -> None:
    """Write the bare state dict that MONAI's tools expect. With `half`, store each tensor in float16 if it fits."""
    state_dict = {key: value.cpu().contiguous() for key, value in network.state_dict().items()}
    if half:
        state_dict = {key: value.half() if _fits_float16(value) else value for key, value in state_dict.items()}
    write_atomically(path, serialize_state(state_dict))
