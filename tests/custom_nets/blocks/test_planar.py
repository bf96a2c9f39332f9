import os
import subprocess
import sys

import pytest
import torch
from torch import nn

from custom_nets.blocks.dfc import DFC
from custom_nets.blocks.planar import PlanarDFC, PlanarMaxPool, PlanarPointwiseConv


@pytest.fixture(autouse=True)
def _restore_torch_state():
    thread_count = torch.get_num_threads()
    with torch.no_grad():
        yield
    torch.set_num_threads(thread_count)


def make_trained_dfc(*channel_counts):
    block = DFC(*channel_counts)
    for name, value in block.state_dict().items():
        if value.ndim == 1:
            value.uniform_(0.5 if "var" in name else -1, 1.5)
    return block.eval()


@pytest.mark.parametrize("size", [(1, 1), (2, 2), (7, 33), (8, 32), (10, 30), (13, 95), (50, 64), (70, 6)])
@pytest.mark.parametrize("channel_counts", [(1, 1, 0), (3, 8, 0), (5, 11, 7), (24, 24, 48)])
def test_planar_dfc_matches_dfc_in_double_precision(size, channel_counts):
    block = make_trained_dfc(*channel_counts)
    scale = 2 if channel_counts[2] else 1
    inputs = [torch.randn(2, channel_counts[0], scale * size[0], scale * size[1])]
    inputs += [torch.randn(2, channel_counts[2], *size)] if channel_counts[2] else []
    actual = PlanarDFC(block)(*inputs)
    expected = block.double()(*(tensor.double() for tensor in inputs))
    torch.testing.assert_close(actual, expected.float(), atol=2e-5, rtol=1e-5)


def test_planar_dfc_does_not_depend_on_thread_count_or_memory_order():
    block = PlanarDFC(make_trained_dfc(3, 8))
    features = torch.randn(1, 3, 101, 40)
    torch.set_num_threads(1)
    expected = block(features)
    for thread_count in (2, 3, 16):
        torch.set_num_threads(thread_count)
        assert torch.equal(block(features.contiguous(memory_format=torch.channels_last)), expected)


def test_planar_dfc_propagates_nan_weights():
    block = make_trained_dfc(3, 8)
    block.plain[0][0].weight[0, 0, 1, 1] = torch.nan
    assert PlanarDFC(block)(torch.randn(1, 3, 8, 8)).isnan().all()


@pytest.mark.parametrize(
    ("features_shape", "below_shape", "message"),
    [((1, 4, 8, 8), (1, 5, 4, 4), "3 channels, got 4"), ((1, 3, 8, 8), (1, 5, 4, 5), "half of 8×8, got 4×5")],
)
def test_planar_dfc_rejects_shapes_that_would_overrun_its_buffers(features_shape, below_shape, message):
    with pytest.raises(ValueError, match=message):
        PlanarDFC(make_trained_dfc(3, 8, 5))(torch.zeros(features_shape), torch.zeros(below_shape))


def test_planar_dfc_is_correct_and_in_bounds_without_avx512(tmp_path):
    environment = {"NUMBA_CPU_NAME": "generic", "NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": str(tmp_path)}
    command = [sys.executable, "-m", "pytest", __file__, "-k", "double_precision"]
    process = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    assert process.returncode == 0, process.stdout


@pytest.mark.parametrize("bias", [True, False])
def test_planar_pointwise_conv_matches_conv(bias):
    conv, features = nn.Conv2d(5, 3, 1, bias=bias), torch.randn(2, 5, 6, 7)
    torch.testing.assert_close(PlanarPointwiseConv(conv)(features), conv(features))


def test_planar_max_pool_matches_max_pool():
    features = torch.randn(2, 3, 6, 10)
    assert torch.equal(PlanarMaxPool()(features), nn.MaxPool2d(2)(features))
