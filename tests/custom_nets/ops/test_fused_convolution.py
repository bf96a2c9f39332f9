import warnings

import pytest
import torch

from custom_nets.ops import fused_convolution


@pytest.mark.parametrize(("error", "expected_calls", "expected_warnings"), [(0, 3, 0), (1, 1, 1)])
@torch.no_grad()
def test_fused_kernel_is_used_only_if_first_result_is_correct(error, expected_calls, expected_warnings, monkeypatch):
    conv = torch.nn.Conv2d(2, 2, 3, padding=1)
    features, addend = torch.randn(2, 1, 2, 8, 8)
    expected = (conv(features) + addend).relu()
    calls = []

    def run_injected_kernel(*arguments):
        calls.append(arguments)
        return expected + error

    monkeypatch.setattr(fused_convolution, "_supports_fusion", lambda _: True)
    monkeypatch.setattr(fused_convolution, "_run_fused", run_injected_kernel)
    monkeypatch.setattr(fused_convolution, "_validated_configurations", set())
    monkeypatch.setattr(fused_convolution, "_faulty_devices", set())
    with warnings.catch_warnings(record=True, action="always") as caught_warnings:
        for _ in range(3):
            torch.testing.assert_close(fused_convolution.apply_conv_add_relu(conv, features, addend), expected)
    assert (len(calls), len(caught_warnings)) == (expected_calls, expected_warnings)
