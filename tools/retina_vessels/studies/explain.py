"""Visualising the effect of the papers' modules."""

from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import numpy as np
import torch
from matplotlib.figure import Figure
from torch import Tensor, nn
from torch.nn import functional as F

from custom_nets.blocks.fov_gate import FOVGate
from custom_nets.blocks.polar import PolarBlock
from custom_nets.errors import InputError
from custom_nets.io.readers import read_image
from custom_nets.networks import PGMamba, VFGSNet
from custom_nets.ops.routes import get_cached_routes
from retina_vessels.inference.pipeline import Pipeline
from retina_vessels.inference.registry import find_bundle

ROUTE_SIDE = 12


def compute_grad_cams(network: nn.Module, layers: Sequence[str], image: Tensor) -> list[np.ndarray]:
    """Grad-CAM of the sum of the first channel's positive logits. MONAI's would run the network once for each layer."""
    activations: dict[str, Tensor] = {}

    def record_activation(layer: str, module: nn.Module, inputs: object, output: Tensor) -> Tensor:
        activations[layer] = output.requires_grad_().clone()  # a copy, so that an identity layer has its own gradient
        return activations[layer]

    with ExitStack() as hooks:
        for layer in layers:
            hooks.enter_context(network.get_submodule(layer).register_forward_hook(partial(record_activation, layer)))
        score = network.requires_grad_(False)(image)[:, 0].relu().sum()
    outputs = [activations[layer] for layer in layers]
    maps = []
    for output, gradient in zip(outputs, torch.autograd.grad(score, outputs), strict=True):
        heat = (gradient.mean((2, 3), keepdim=True) * output.detach()).sum(1, keepdim=True).relu()
        heat = F.interpolate(heat, image.shape[2:], mode="bilinear")[0, 0]
        maps.append((heat / (heat.max() + 1e-12)).numpy())
    return maps


def _compute_heat_maps(network: VFGSNet, image: Tensor) -> dict[str, np.ndarray]:
    skip = "without" if isinstance(network.vfca, nn.Identity) else "with"
    bottleneck = type(network.ba_mamba2).__name__.replace("Identity", "no Mamba2")
    layers = {
        "Deepest encoder block": f"encoder.{len(network.encoder) - 2}",
        f"Its skip, {skip} VFCA": "vfca",
        f"Bottleneck, {bottleneck}": "ba_mamba2",
    }
    return dict(zip(layers, compute_grad_cams(network, list(layers.values()), image), strict=True))


@torch.no_grad()
def _compute_gate_map(network: PGMamba, image: Tensor) -> dict[str, np.ndarray]:
    maps = {}

    def record_gate(gate: FOVGate, inputs: tuple[Tensor], output: Tensor) -> None:
        ratio = output[0].norm(dim=-1) / inputs[0][0].norm(dim=-1)
        maps["FOV gate"] = ratio.repeat_interleave(network.stride, 0).repeat_interleave(network.stride, 1).numpy()

    if isinstance(gate := network.vmunet["fov_gate"], FOVGate):
        with gate.register_forward_hook(record_gate):
            network(image)
    return maps


def _draw_routes(names: tuple[str, ...], path: Path) -> None:
    figure = Figure(figsize=(2.6 * len(names), 2.9), layout="constrained")
    for axes, name, route in zip(
        figure.subplots(1, len(names), squeeze=False)[0],
        names,
        get_cached_routes(ROUTE_SIDE, ROUTE_SIDE, names),
        strict=True,
    ):
        rows, columns = np.divmod(route.numpy(), ROUTE_SIDE)
        axes.imshow(route.argsort().view(ROUTE_SIDE, ROUTE_SIDE), cmap="viridis")
        axes.plot(columns, rows, "w", linewidth=0.4)
        axes.set(title=name.replace("_", " "), xticks=[], yticks=[])
    figure.savefig(path, dpi=200)


def _draw_maps(plane: Tensor, maps: dict[str, np.ndarray], path: Path) -> None:
    figure = Figure(figsize=(4 * (len(maps) + 1), 4.3), layout="constrained")
    for axes, title in zip(figure.subplots(1, len(maps) + 1, squeeze=False)[0], ["Input", *maps], strict=True):
        axes.imshow(plane, cmap="gray")
        if title in maps:
            axes.imshow(maps[title], cmap="turbo", alpha=0.55, vmin=0, vmax=1)
        axes.set(title=title, xticks=[], yticks=[])
    figure.savefig(path, dpi=200)


def explain(
    image: str | Path,
    out: str | Path,
    bundle: str | Path,
    weights: str | Path | None = None,
    overlays: tuple[str, ...] = (),
) -> dict[str, np.ndarray]:
    """Draw maps.png, and routes.png for PG-Mamba. Returns the maps, from 0 to 1, at network resolution."""
    pipeline = Pipeline(find_bundle(bundle, weights), torch.device("cpu"), overlays, optimize=False)
    network = pipeline.network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    batch = pipeline.preprocess(read_image(image)).tensor[None]
    output_directory = Path(out)
    output_directory.mkdir(parents=True, exist_ok=True)
    if isinstance(network, VFGSNet):
        maps = _compute_heat_maps(network, batch)
    elif isinstance(network, PGMamba):
        tile = pipeline.parser["crop_size"]  # the gate and the routes are relative to a tile
        rows, columns = (slice(max(0, (side - tile) // 2), (side + tile) // 2) for side in batch.shape[2:])
        batch = batch[..., rows, columns]
        maps = _compute_gate_map(network, batch)
        block = next(module for module in network.modules() if isinstance(module, PolarBlock))
        _draw_routes(tuple(block.routes), output_directory / "routes.png")
    else:
        raise InputError(f"only VFGS-Net and PG-Mamba can be explained, not {type(network).__name__}")
    _draw_maps(batch[0, batch.shape[1] // 2], maps, output_directory / "maps.png")
    return maps
