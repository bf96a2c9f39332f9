import pytest
import torch

from custom_nets.blocks.polar import PolarBlock
from custom_nets.ops.routes import get_cached_routes

DEVICES = ["cpu", "cuda"] if torch.cuda.is_available() else ["cpu"]


def test_triton_scan_compiles_as_one_graph():
    pytest.importorskip("triton")
    block = PolarBlock(8, 0, ("rows", "radial_in"), 2, True, "triton").to(DEVICES[-1])
    pixels = torch.randn(1, 2, 5, 8, device=DEVICES[-1])
    routes = get_cached_routes(2, 5, tuple(block.routes), DEVICES[-1])
    compiled = torch.compile(block.self_attention, fullgraph=True, backend="aot_eager")
    parameters = list(block.self_attention.parameters())
    actual, expected = (
        torch.autograd.grad(module(pixels, routes).square().sum(), parameters)
        for module in (compiled, block.self_attention)
    )
    torch.testing.assert_close(actual, expected)
