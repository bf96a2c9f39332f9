"""The network benchmarks. Each function builds one variant of a case, and returns the callable to time."""

import math
from collections.abc import Callable

import torch
from torch import nn

from custom_nets.engines import Predictor
from custom_nets.engines.step import TrainingStep
from custom_nets.losses import BceDiceLoss, DiceMseLoss
from custom_nets.networks import PGMamba, VFGSNet
from custom_nets.networks.inference import optimize_for_inference
from custom_nets.ops.cuda_graphs import CudaGraphRunner
from custom_nets.ops.precision import autocast, get_autocast_dtype
from custom_nets.ops.routes import POLAR_ROUTES, get_cached_routes
from custom_nets.ops.scan import routed_scan
from retina_vessels.inference.pipeline import load_pipeline
from retina_vessels.inference.registry import find_bundle

type Workload = Callable[[], object]
type Shape = tuple[int, int, int, int]

OPTIMIZED_VARIANTS = ("default", "fused")
STATE_COUNT = 16
# (stride, channels, block count) of the scans of full-size PG-Mamba.
SCAN_STAGES = ((4, 192, 4), (8, 384, 4), (16, 768, 18), (32, 1536, 4))


def _make_network(name: str, variant: str, channels: int) -> nn.Module:
    if name == "pgmamba":
        return PGMamba(channels, backend="mamba_ssm" if variant == "mamba_ssm" else "auto")
    return VFGSNet(channels)


def make_training_step(name: str, shape: Shape, device: torch.device, variant: str) -> Workload:
    """`default` and `fused` are the trainer's step; the others are plain float32 PyTorch."""
    network = _make_network(name, variant, shape[1]).to(device)
    loss = DiceMseLoss() if name == "pgmamba" else BceDiceLoss()
    images = torch.randn(shape, device=device)
    labels = (images[:, :1] > 1).float()
    is_optimized = variant in OPTIMIZED_VARIANTS
    if is_optimized:
        network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        images = images.contiguous(memory_format=torch.channels_last)
    optimizer = torch.optim.AdamW(network.parameters(), 3e-4, fused=is_optimized or None)
    step = TrainingStep(
        network, loss, optimizer, get_autocast_dtype(device) if is_optimized else None, variant == "fused"
    )
    return lambda: step(images, labels)


def make_inference(name: str, shape: Shape, device: torch.device, variant: str) -> Workload:
    """A whole image, which PG-Mamba processes in tiles of 512 that overlap by half."""
    network = _make_network(name, variant, shape[1]).eval().to(device)
    images = torch.randn(shape, device=device)
    is_optimized = variant in OPTIMIZED_VARIANTS
    if is_optimized:
        optimize_for_inference(network, device)
    predictor = Predictor(512 if name == "pgmamba" else None, mixed_precision=is_optimized, fuse=variant == "fused")
    return torch.no_grad()(lambda: predictor(images, network))


def make_scans(batch: int, size: tuple[int, int], backward: bool, device: torch.device, variant: str) -> Workload:
    """PG-Mamba's 30 scans, each from the projected input to the sum of its routes."""
    backend = "mamba_ssm" if variant == "mamba_ssm" else "auto"
    dtype = get_autocast_dtype(device)
    route_count = len(POLAR_ROUTES)
    problems = []
    for stride, channels, block_count in SCAN_STAGES:
        height, width = size[0] // stride, size[1] // stride
        rank = math.ceil(channels / 32)
        inputs = [
            torch.randn(batch, height * width, channels, device=device, dtype=dtype),
            torch.randn(batch, height * width, route_count, rank + 2 * STATE_COUNT, device=device, dtype=dtype),
            torch.randn(route_count, channels, rank, device=device) / rank,
            torch.randn(route_count, channels, device=device) - 4,
            -torch.rand(route_count, channels, STATE_COUNT, device=device) * STATE_COUNT,
        ]
        routes = get_cached_routes(height, width, POLAR_ROUTES, device)
        problems += [([tensor.requires_grad_(backward) for tensor in inputs], routes)] * block_count

    def run_scans() -> None:
        for inputs, routes in problems:
            with autocast(device, dtype):
                y = routed_scan(*inputs, routes, backend)  # type: ignore[call-arg, arg-type]
            if backward:
                torch.autograd.grad(y, inputs, y.detach())

    return CudaGraphRunner(run_scans, device)  # excludes the kernel launch overhead from every variant


def make_bundle_inference(name: str, shape: Shape, device: torch.device, variant: str) -> Workload:
    """A shipped bundle's inferer and network."""
    pipeline = load_pipeline(find_bundle(name), device)
    images = torch.rand(shape, device=device)
    return torch.no_grad()(lambda: pipeline.inferer(images, pipeline.network))
